"""What the scans of a meta-analysis have in common, and the differences that rule one out."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from gpuamelia.errors import InputError, shortened
from gpuamelia.meta_analysis.scans import FinishedScan
from gpuamelia.methods.registry import OMNIBUS
from gpuamelia.sets.mask_requests import requested_masks
from gpuamelia.settings import flag

# With these, the same row of two tables answers different questions.
_MUST_AGREE = ("alternative", "model")
# The combined p is valid whatever these are, but a reader should know that they differ.
_SHOULD_AGREE = ("condition", "pool", "beta", "weights", "frequency", "maf_from", "null", "flank", "mask_def")


class MaskKey(NamedTuple):
    """A mask's label has its cut-off only if the scan had several, so labels can't be compared as they are."""

    name: str
    cutoff: str

    def __str__(self) -> str:
        return f"{self.name} (MAF < {self.cutoff})"


class SharedTrait(NamedTuple):
    name: str
    binary: bool
    scans: list[FinishedScan]  # those that have it
    tests: list[str]  # those that all of them ran, with omnibus if all of them asked for its rows
    masks: list[MaskKey]

    @property
    def mask_labels(self) -> list[str]:
        has_one_cutoff = len({mask.cutoff for mask in self.masks}) == 1
        return [mask.name if has_one_cutoff else f"{mask.name}_maf{mask.cutoff}" for mask in self.masks]


def mask_labels_in(scan: FinishedScan, trait: str) -> dict[MaskKey, str]:
    """Return the label that each mask has in the scan's tables."""
    cutoffs = scan.options["maf"]
    labels = scan.traits[trait]["variants"]
    if len(cutoffs) == 1:
        return {MaskKey(label, f"{cutoffs[0]:.10g}"): label for label in labels}
    return {MaskKey(*label.rsplit("_maf", 1)): label for label in labels}


def shared_traits(scans: Sequence[FinishedScan], notes: list[str]) -> list[SharedTrait]:
    """Return the traits of at least two scans. Sentences on what was left out, or differs, are added to `notes`."""
    _refuse_shared_people(scans, notes)
    _compare_options(scans, notes)
    traits = []
    for name in dict.fromkeys(name for scan in scans for name in scan.traits):
        having = [scan for scan in scans if name in scan.traits]
        if len(having) > 1:
            traits.append(_shared_trait(name, having, notes))
        else:
            notes.append(f"{name} is left out, as only {having[0].name} has it.")
    for scan in scans:
        if not any(trait.name in scan.traits for trait in traits):
            found = _by_scan(scans, [list(each.traits) for each in scans])
            raise InputError(
                f"{scan.name} shares no trait with another scan ({found}). Traits are matched by name, "
                "so give the column one name in every study."
            )
    return traits


def _shared_trait(name: str, scans: list[FinishedScan], notes: list[str]) -> SharedTrait:
    types = [scan.traits[name]["type"] for scan in scans]
    if len(set(types)) > 1:
        raise InputError(f"{name} isn't one type of trait ({_by_scan(scans, types)}). Check --trait-type.")
    binary = types[0] == "binary"
    if not binary:
        _refuse_difference(scans, "rank_normal")

    tests = [scan.traits[name]["tests"] for scan in scans]
    shared_tests = _in_all(tests)
    if not set(shared_tests) - {OMNIBUS}:
        raise InputError(f"No test of {name} is in every scan ({_by_scan(scans, tests)}). Use the same --tests.")
    masks = [list(mask_labels_in(scan, name)) for scan in scans]
    shared_masks = _in_all(masks)
    if not shared_masks:
        raise InputError(f"No mask is in every scan ({_by_scan(scans, masks)}). Use the same --mask and --maf.")
    for noun, lists, shared in ("tests", tests, [*shared_tests, OMNIBUS]), ("masks", masks, shared_masks):
        if others := dict.fromkeys(str(item) for items in lists for item in items if item not in shared):
            notes.append(f"{name}: {noun} that some scans lack are left out: {', '.join(others)}.")
    return SharedTrait(name, binary, scans, shared_tests, shared_masks)


def _in_all(lists: Sequence[list[Any]]) -> list[Any]:
    return [item for item in lists[0] if all(item in others for others in lists)]


def _refuse_shared_people(scans: Sequence[FinishedScan], notes: list[str]) -> None:
    """Refuse scans that have people in common, whose evidence would count twice."""
    for first, second in combinations(scans, 2):
        if all(first.run["fingerprint"][part] == second.run["fingerprint"][part] for part in ("genotypes", "people")):
            raise InputError(
                f"{first.folder} and {second.folder} are scans of one study, whose evidence would count twice. "
                "Give one of them. To join masks or tests, ask for them all in one scan."
            )
    listed = [(scan, people) for scan in scans if (people := scan.people()) is not None]
    for (first, first_people), (second, second_people) in combinations(listed, 2):
        for trait in first_people.keys() & second_people.keys():
            if shared := first_people[trait] & second_people[trait]:
                raise InputError(
                    f"{first.folder} and {second.folder} share {len(shared):,} of their people, such as "
                    f"{shortened(min(shared))}, whose evidence would count twice. Scan one again with --remove. "
                    "If different people merely have the same IDs, move samples.tsv out of one folder."
                )
    checked = {scan.name for scan, _ in listed}
    if unchecked := [scan.name for scan in scans if scan.name not in checked]:
        notes.append(f"Without samples.tsv, {', '.join(unchecked)} couldn't be checked for people in another study.")


def _compare_options(scans: Sequence[FinishedScan], notes: list[str]) -> None:
    for option in _MUST_AGREE:
        _refuse_difference(scans, option)
    for option in _SHOULD_AGREE:
        # The fingerprint knows a file by its contents, wherever it was kept.
        if len({repr(scan.run["fingerprint"].get(option)) for scan in scans}) > 1:
            values = [scan.options.get(option) for scan in scans]
            notes.append(f"The scans differ in {flag(option)} ({_by_scan(scans, values)}).")

    # Annotators name their fields differently, so one mask may well have two spellings.
    definitions: dict[str, dict[str, str]] = {}
    for scan in scans:
        for request in [] if scan.options["mask_def"] else requested_masks(scan.options["mask"], {}):
            definitions.setdefault(request.name, {})["".join(request.text.split())] = f"{scan.name}: {request.text}"
    for name, spellings in definitions.items():
        if len(spellings) > 1:
            notes.append(f"The mask {name} is defined in different ways ({'; '.join(spellings.values())}).")

    if len({scan.build for scan in scans} - {None}) > 1:
        builds = _by_scan(scans, [scan.build or "unknown" for scan in scans])
        if any(scan.options["window"] for scan in scans):
            raise InputError(f"The scans' builds differ ({builds}), so their windows do too. Scan on one build.")
        notes.append(f"The builds differ ({builds}). Genes are matched by name, and placed as in the first build.")


def _refuse_difference(scans: Sequence[FinishedScan], option: str) -> None:
    values = [scan.options[option] for scan in scans]
    if len(set(values)) > 1:
        raise InputError(f"The scans differ in {flag(option)} ({_by_scan(scans, values)}). Scan them all with one.")


def _by_scan(scans: Sequence[FinishedScan], values: Iterable[Any]) -> str:
    """Return what each scan has, for a message: "north: lof, missense; south: all"."""
    texts = (", ".join(map(str, value)) if isinstance(value, list) else str(value) for value in values)
    return "; ".join(f"{scan.name}: {shortened(text, 200) or None}" for scan, text in zip(scans, texts, strict=True))
