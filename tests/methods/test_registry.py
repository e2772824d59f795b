import pytest

from gpuamelia.errors import OptionError
from gpuamelia.methods.registry import check_weights, choose_tests
from gpuamelia.options import FilterOptions, InferenceOptions


def chosen(*tests, binary=True, maf_from="all", **inference):
    return choose_tests("height", binary, FilterOptions(maf_from=maf_from), InferenceOptions(tests=tests, **inference))


def test_the_default_and_all_are_those_that_suit_the_trait():
    assert chosen() == ("amelia", "kbat", "ariel", "collapsing", "vt")
    assert chosen(binary=False) == ("ariel", "collapsing", "vt", "skat")
    assert chosen(alternative="less") == ("ariel", "collapsing", "vt")
    assert chosen(maf_from="cases") == ("amelia", "kbat", "ariel", "collapsing")
    binary, quantitative = set(chosen("all")), set(chosen("all", binary=False))
    assert binary - quantitative == {"amelia", "kbat", "calpha", "kbac", "rbt"}
    assert quantitative - binary == {"wod1", "wod5"}


def test_names_keep_their_order_and_come_once():
    assert chosen("SKAT", "kbat", "skat") == ("skat", "kbat")


@pytest.mark.parametrize(
    "test, options, message",
    [
        ("kbat", {"binary": False}, "kbat needs cases and controls, and height is quantitative"),
        ("wod1", {}, "wod1 needs a quantitative trait"),
        ("skat", {"alternative": "less"}, "skat has no direction"),
        ("vt", {"maf_from": "cases"}, "vt can't redo --maf-from cases"),
        ("t5", {"null": "literal"}, "t5 has no --null literal form"),
        ("t5", {"binary": False, "maf_from": "controls"}, "--maf-from controls needs cases and controls"),
        ("omnibus", {}, "omnibus combines the other tests"),
        ("scat", {}, "there is no test 'scat'"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(test, options, message):
    with pytest.raises(OptionError, match=message):
        chosen(test, **options)


def test_weights_need_a_test_that_uses_them():
    check_weights({"kbat", "skat"})
    with pytest.raises(OptionError, match="none of the chosen tests takes variant weights"):
        check_weights({"kbat", "cmc"})
