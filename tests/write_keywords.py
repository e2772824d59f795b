"""Writes gpuamelia/keywords.py from the declared options, as type checkers can't follow types made at run time."""

from pathlib import Path
from typing import Literal, get_args, get_origin

from gpuamelia.options import DataFrame
from gpuamelia.settings import OPTIONS

KEYWORDS = Path(__file__).parents[1] / "gpuamelia" / "keywords.py"
START = '''"""The keywords of the Python interface, for type checkers and editors.

Don't edit this file: `python -m tests.write_keywords` writes it from gpuamelia/options.py.
"""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypedDict

from gpuamelia.options import DataFrame

File = str | PathLike[str]
'''


def accepted(declared):
    """What a caller may give for an option of this type."""
    if get_origin(declared) is tuple:
        item = accepted(get_args(declared)[0])
        return f"{item} | Sequence[{item}]"
    if get_origin(declared) is Literal:
        return f"Literal{list(get_args(declared))}".replace("'", '"')
    return {Path: "File", DataFrame: "DataFrame"}.get(declared, declared.__name__)


def typed_dict(name, is_included):
    lines = [f"\n\nclass {name}(TypedDict, total=False):\n"]
    for option in OPTIONS.values():
        if is_included(option.declaration):
            types = [accepted(declared) for declared in option.types] + ["None"] * (option.default is None)
            lines.append(f"    {option.name}: {' | '.join(types)}\n")
    return "".join(lines)


def source():
    return (
        START
        + typed_dict("ScanOptions", lambda declaration: True)
        + typed_dict("GeneOptions", lambda declaration: declaration.for_arrays)
        + typed_dict("MergeOptions", lambda declaration: declaration.for_merge)
    )


if __name__ == "__main__":
    KEYWORDS.write_text(source())
