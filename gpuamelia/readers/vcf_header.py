"""The structured lines of a VCF, BCF or .pvar header, such as `##INFO=<ID=AF,Number=A,Description="...">`."""

import re
from collections.abc import Iterable

# A value is in double quotes, in square brackets, or bare. Only the first two kinds may hold a comma.
_KEY_AND_VALUE = re.compile(
    r"""(?P<key>[^=,]+) (?: = \s* (?: "(?P<quoted>(?:[^"\\]|\\.)*+)" | (?P<bare>\[[^\[\]]*\]|[^,]*) ) )?""", re.VERBOSE
)
_ESCAPE = re.compile(r'\\(["\\])')


def parse_structured_line(line: str) -> tuple[str, dict[str, str]] | None:
    """Return a line's kind, such as "INFO", and its values by key. Return None if it isn't a structured line.

    Keys may come in any order. Values lose their quotes and escapes, and a key with no value has an empty one.
    """
    kind, separator, body = line.strip().partition("=<")
    if not separator or not kind.startswith("##") or "=" in kind:
        return None
    values: dict[str, str] = {}
    for match in _KEY_AND_VALUE.finditer(body.removesuffix(">")):
        is_quoted = match["quoted"] is not None
        value = _ESCAPE.sub(r"\1", match["quoted"]) if is_quoted else (match["bare"] or "").strip()
        values.setdefault(match["key"].strip(), value)
    return kind.removeprefix("##"), values


def structured_lines(header: Iterable[str], kind: str) -> list[dict[str, str]]:
    """Return the values by key of each line of one kind, such as "INFO", "FORMAT" or "contig", in the file's order."""
    parsed = (parse_structured_line(line) for line in header if line.startswith(f"##{kind}=<"))
    return [line[1] for line in parsed if line]


def definitions(header: Iterable[str], kind: str) -> dict[str, dict[str, str]]:
    """Return the lines of one kind by their ID. Of two lines with one ID, the first holds, as it does in htslib."""
    by_id: dict[str, dict[str, str]] = {}
    for values in structured_lines(header, kind):
        if "ID" in values:
            by_id.setdefault(values["ID"], values)
    return by_id
