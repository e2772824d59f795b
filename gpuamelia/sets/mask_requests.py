"""The masks that --mask and --mask-def ask for, as they are written."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from gpuamelia.errors import OptionError
from gpuamelia.readers.genes.consequences import term_of
from gpuamelia.sets.expressions import GRADE, MAX_LENGTH, Comparison, ExpressionError, Name, leaves, parse

ALL = "all"
_NAMED_MASK = re.compile(r"([^=()<>]*[^=()<>!])=(?!=)(.*)", re.DOTALL)
_OPERATOR = re.compile(r"""[&|!<>="'`()]""")


@dataclass(frozen=True)
class MaskRequest:
    name: str
    text: str
    # "ready" for `lof`, "named" for `NAME=...`, and "file" for a mask of --mask-def.
    origin: Literal["ready", "named", "file"]

    @property
    def labels(self) -> list[str]:
        """The text, taken as a list of labels."""
        return [label.strip() for label in re.split("," if self.origin == "file" else "[,+;]", self.text)]

    @property
    def looks_like_an_expression(self) -> bool:
        return self.origin != "file" and _OPERATOR.search(re.sub(GRADE, "", self.text)) is not None

    def mentions(self) -> list[Name | Comparison]:
        """Return everything that the mask may refer to, whether it proves to be a list or an expression."""
        found: list[Name | Comparison] = [Name(label) for label in self.labels if term_of(label) != ALL]
        if self.looks_like_an_expression:
            # It may still be one of the group file's labels, so an error waits until those are known.
            with suppress(ExpressionError):
                found += [leaf for leaf in leaves(parse(self.text)) if isinstance(leaf, Name | Comparison)]
        return found


def requested_masks(values: Sequence[str], defined: Mapping[str, Sequence[str]]) -> list[MaskRequest]:
    """Return the masks of --mask; without it, those that --mask-def has `defined`; and without that, `all`."""
    requests: dict[str, MaskRequest] = {}
    for value in values or defined or [ALL]:
        for request in _requests_in(value, defined):
            if not request.name or not (all(request.labels) or "++" in request.text):
                raise OptionError(f"--mask {value[:80]}: write a mask's name, or name=term,term.")
            if requests.setdefault(request.name, request).labels != request.labels:
                raise OptionError(f"--mask: {request.name!r} is defined twice.")
    return list(requests.values())


def _requests_in(value: str, defined: Mapping[str, Sequence[str]]) -> list[MaskRequest]:
    if value not in defined:
        if len(value) > MAX_LENGTH:
            raise OptionError(f"--mask {value[:40]}...: a mask may have at most {MAX_LENGTH:,} characters.")
        if named := _NAMED_MASK.fullmatch(value):
            return [MaskRequest(" ".join(named[1].split()), named[2].strip(), "named")]
    requests = []
    for text in [value] if value in defined else value.split(","):
        name = " ".join(text.split())
        if name in defined:
            requests.append(MaskRequest(name, ",".join(defined[name]), "file"))
        else:
            requests.append(MaskRequest(name, name, "ready"))
    return requests
