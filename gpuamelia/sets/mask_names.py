"""Gives the names in a mask their meaning, from the labels and fields that the user's files have."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from gpuamelia.errors import OptionError
from gpuamelia.readers.genes.annotations import Annotations
from gpuamelia.readers.genes.consequences import (
    ANNOVAR_TERMS,
    KNOWN_TERMS,
    LOF_TERMS,
    is_low_confidence,
    term_of,
    terms_of,
)
from gpuamelia.readers.genes.effects import AnnovarEffects
from gpuamelia.readers.genes.info import InfoField
from gpuamelia.readers.genes.records import Listing
from gpuamelia.readers.text import examples
from gpuamelia.sets.expressions import AllOf, AnyOf, Comparison, ExpressionError, Name, Node, map_leaves, parse
from gpuamelia.sets.fields import VcfField, field_names, find_field
from gpuamelia.sets.mask_requests import ALL, MaskRequest
from gpuamelia.sets.selection import similar_names

COUNT_FIELDS = ("MAC", "MAF")
TABLE_PREFIX = "TABLE/"
_READY_MADE = {
    "lof": LOF_TERMS,
    "missense": frozenset(["missense", "nonsynonymous"]),
    "synonymous": frozenset(["synonymous"]),
}
_NO_CONSEQUENCES = "Annotate the VCF with VEP, SnpEff, bcftools csq or ANNOVAR, or give a group file with labels."


@dataclass(frozen=True)
class Everything:
    """The leaf for `all`."""


@dataclass(frozen=True)
class HasTerm:
    """The leaf for a consequence or a label: any of these terms will do."""

    terms: frozenset[str]
    confident: bool = False  # and LOFTEE must not doubt it
    whole: bool = False  # the terms are whole labels, rather than their parts between "&"

    def holds(self, consequence: str) -> bool:
        if self.confident and is_low_confidence(consequence):
            return False
        return not self.terms.isdisjoint(_whole_labels(consequence) if self.whole else terms_of(consequence))


def _whole_labels(consequence: str) -> set[str]:
    """Return a variant's labels. It has several, joined by commas, if a file lists it twice for one set."""
    return set(map(term_of, consequence.split(",")))


class MaskResolver:
    """Turns each request into a tree whose leaves are Everything, HasTerm and Comparison.

    Consequences are the group file's labels if it has any, and otherwise those in the VCF. `fields` collects, for each
    of the VCF's fields that a comparison names, where each genotype file keeps it.
    """

    def __init__(self, listing: Listing | None, files: Sequence[Annotations]) -> None:
        self._listing = listing
        self._files = files
        self.is_labelled = bool(listing and listing.label)
        self._labels = set(listing.label) if listing and listing.label else set()
        self._unannotated = [file for file in files if not (file.effects and file.effects.has_consequences)]
        self._terms: set[str] = {term for label in self._labels for term in terms_of(label)}
        if not self.is_labelled and not self._unannotated:
            self._terms |= KNOWN_TERMS
            if any(isinstance(file.effects, AnnovarEffects) for file in files):
                self._terms |= ANNOVAR_TERMS
        self.fields: dict[str, list[VcfField]] = {}
        self.notes: list[str] = []

    def resolve_all(self, requests: Sequence[MaskRequest]) -> list[Node]:
        """Return each mask's tree. A mask that no variant can meet is refused only if all the masks are such."""
        trees = [self._resolve(request) for request in requests]
        if all(tree == HasTerm(frozenset()) for tree in trees):
            raise self._no_variant_can_be(requests[0], requests[0].labels)
        return trees

    def _resolve(self, request: MaskRequest) -> Node:
        is_list = not request.looks_like_an_expression or all(
            terms_of(label) <= self._terms for label in request.labels
        )
        if is_list:
            return self._resolve_list(request)
        if request.origin == "ready":
            raise OptionError(
                f"--mask {request.text[:80]}: give an expression a name, as in 'NAME={request.text[:80]}'."
            )
        try:
            return map_leaves(parse(request.text), lambda leaf: self._resolve_leaf(leaf, request))
        except ExpressionError as error:
            nearby = request.text[error.index : error.index + 30]
            place = f"at character {error.index + 1} ({nearby!r})" if nearby else "at its end"
            raise OptionError(f"Mask {request.name[:80]!r}, {place}: {str(error).removesuffix('.')}.") from None

    def _resolve_list(self, request: MaskRequest) -> Node:
        if request.origin != "file" and ALL in map(term_of, request.labels):
            return Everything()
        meanings = {label: self._meaning(label, request) or self._flag(label) for label in request.labels}
        absent = [label for label, meaning in meanings.items() if meaning is None]
        if absent and not self.is_labelled and self._unannotated:
            raise OptionError(
                f"Mask {request.name!r} needs consequences, and {self._unannotated[0].file_name} has none. "
                f"{_NO_CONSEQUENCES}"
            )
        # One file of definitions serves many annotation files, and a small one may lack a class. Others may be typos.
        if request.origin != "file" and not all(term_of(label) in _READY_MADE for label in absent):
            raise self._no_variant_can_be(request, absent)
        if absent:
            self._note_absent(request, absent)
        present = tuple(meaning for meaning in meanings.values() if meaning)
        return AnyOf(present) if present else HasTerm(frozenset())

    def _resolve_leaf(self, leaf: Hashable, request: MaskRequest) -> Node:
        if isinstance(leaf, Comparison):
            self._find_field(leaf)
            return leaf
        assert isinstance(leaf, Name)
        if term_of(leaf.text) == ALL:
            return Everything()
        if meaning := self._meaning(leaf.text, request) or self._flag(leaf.text):
            return meaning
        is_consequence = term_of(leaf.text) in _READY_MADE or term_of(leaf.text) in KNOWN_TERMS
        if is_consequence and not self.is_labelled and self._unannotated:
            problem = f"this needs consequences, and {self._unannotated[0].file_name} has none. {_NO_CONSEQUENCES}"
        elif term_of(leaf.text) in _READY_MADE:
            self._note_absent(request, [leaf.text])
            return HasTerm(frozenset())
        elif leaf.text in self._field_names(self._files[0]):
            problem = f"compare this field with a value, as in {leaf.text} > 0"
        else:
            problem = f"no variant can be {leaf.text[:40]!r}. {self._term_choices()} {self._field_choices(leaf.text)}"
        raise ExpressionError(leaf.index, problem)

    @cached_property
    def _whole_terms(self) -> set[str]:
        """The terms of the file's labels, with each label taken whole."""
        return {term for text in self._labels for term in _whole_labels(text)}

    def _meaning(self, label: str, request: MaskRequest) -> Node | None:
        """Return the leaf for a consequence or a label, or None if no variant can have it."""
        # regenie matches the labels of its mask definitions whole.
        whole = request.origin == "file" and bool(self._listing and self._listing.whole_labels)
        known = self._whole_terms if whole else self._terms
        term = term_of(label)
        if "&" in label and not whole:
            parts = [self._meaning(part, request) for part in label.split("&")]
            return AllOf(tuple(parts)) if all(parts) else None
        if term in known and request.origin != "ready":
            return HasTerm(frozenset([term]), whole=whole)
        # regenie's annotations grade a class in brackets, as in missense(5/5).
        family = _READY_MADE.get(term, ())
        terms = frozenset(other for other in known if other == term or other.partition("(")[0] in family)
        return HasTerm(terms, confident=term == "lof", whole=whole) if terms else None

    def _flag(self, name: str) -> Node | None:
        """Return the leaf for an INFO field of type Flag, or None if this isn't one."""
        field = find_field(name, self._files[0])
        if not (field and isinstance(field.reader, InfoField) and field.reader.is_flag):
            return None
        comparison = Comparison(field.origin, "==", 1.0)
        # A file in which no record has the flag may not declare it.
        self.fields[field.origin] = [field] * len(self._files)
        return comparison

    def _find_field(self, comparison: Comparison) -> None:
        name = comparison.field_name
        if name in COUNT_FIELDS:
            if isinstance(comparison.value, str):
                raise ExpressionError(comparison.index, f"{name} is a number")
            return
        if self._listing and comparison in self._listing.passes:
            return
        fields = []
        for file in self._files:
            field = find_field(name, file)
            if field is None:
                where = f" in {file.file_name}" if len(self._files) > 1 else ""
                choices = self._field_choices(name, file)
                raise ExpressionError(comparison.index, f"there is no field {name[:40]!r}{where}. {choices}")
            fields.append(field)
        self.fields[name] = fields

    def _field_names(self, file: Annotations) -> list[str]:
        return [*COUNT_FIELDS, *(self._listing.column_names if self._listing else ()), *field_names(file)]

    def _field_choices(self, name: str, file: Annotations | None = None) -> str:
        """Return a sentence that names the fields, with the likeliest first."""
        names = self._field_names(file or self._files[0])
        containing = [other for other in names if name.lower() in other.lower()]
        return f"The fields are {examples(dict.fromkeys([*containing, *similar_names(name[:80], names), *names]), 30)}."

    def _term_choices(self) -> str:
        if self.is_labelled and not self._terms:
            return "The group file's column of labels is empty."
        if self.is_labelled:
            return f"The group file's labels are {examples(sorted(self._terms), 20)}."
        if self._unannotated:
            return "There are no consequences or labels."
        return "Use lof, missense, synonymous, all, or Sequence Ontology terms such as stop_gained."

    def _no_variant_can_be(self, request: MaskRequest, labels: Sequence[str]) -> OptionError:
        return OptionError(f"Mask {request.name[:80]!r}: no variant can be {examples(labels)}. {self._term_choices()}")

    def _note_absent(self, request: MaskRequest, labels: Sequence[str]) -> None:
        self.notes.append(f"Mask {request.name}: no variant is labelled {examples(labels)}.")
