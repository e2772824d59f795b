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


def typed_dict(name, bases, *, for_arrays, for_merge):
    lines = [f"\n\nclass {name}({bases}, total=False):\n"]
    for option in OPTIONS.values():
        if (option.declaration.for_arrays, option.declaration.for_merge) == (for_arrays, for_merge):
            types = [accepted(declared) for declared in option.types] + ["None"] * (option.default is None)
            lines.append(f"    {option.name}: {' | '.join(types)}\n")
    return "".join(lines)


def source():
    return (
        START
        + typed_dict("MachineOptions", "TypedDict", for_arrays=True, for_merge=True)
        + typed_dict("GeneOptions", "MachineOptions", for_arrays=True, for_merge=False)
        + typed_dict("MergeOptions", "MachineOptions", for_arrays=False, for_merge=True)
        + typed_dict("ScanOptions", "GeneOptions, MergeOptions", for_arrays=False, for_merge=False)
    )


if __name__ == "__main__":
    KEYWORDS.write_text(source())
