"""Consequences, and the masks that choose among them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpuamelia.errors import OptionError
from gpuamelia.model.arrays import Flags
from gpuamelia.readers.text import examples

# Sequence Ontology terms without "_variant", most severe first: Ensembl's order, with SnpEff's terms beside their kin.
BY_SEVERITY = """
    transcript_ablation exon_loss splice_acceptor splice_donor stop_gained frameshift stop_lost start_lost
    transcript_amplification feature_elongation feature_truncation inframe_insertion disruptive_inframe_insertion
    conservative_inframe_insertion inframe_deletion disruptive_inframe_deletion conservative_inframe_deletion missense
    protein_altering initiator_codon splice_donor_5th_base splice_region splice_donor_region splice_polypyrimidine_tract
    incomplete_terminal_codon start_retained stop_retained synonymous coding_sequence mature_mirna
    5_prime_utr_premature_start_codon_gain 5_prime_utr 3_prime_utr non_coding_transcript_exon intron nmd_transcript
    non_coding_transcript coding_transcript intragenic upstream_gene downstream_gene tfbs_ablation tfbs_amplification
    tf_binding_site regulatory_region_ablation regulatory_region_amplification regulatory_region intergenic
    intergenic_region sequence
"""
SEVERITY = {term: place for place, term in enumerate(BY_SEVERITY.split())}
LOF_LABELS = ("lof", "plof", "ptv", "nonsense", "stopgain", "stoploss", "startloss", "splicing")
READY_MADE = {
    "lof": frozenset([*list(SEVERITY)[: SEVERITY["start_lost"] + 1], *LOF_LABELS]),
    "missense": frozenset(["missense", "nonsynonymous"]),
    "synonymous": frozenset(["synonymous"]),
}
ALL = "all"
OWN_MASK = re.compile(r"\s*([^=()<>]+?)\s*=(.*)")


def term_of(label: str) -> str:
    return label.strip().lower().removesuffix("_variant")


@lru_cache(maxsize=4096)
def terms_of(consequence: str) -> frozenset[str]:
    return frozenset(map(term_of, consequence.split("&"))) - {""}


@lru_cache(maxsize=4096)
def _severity(consequence: str) -> tuple[list[int], str]:
    places = sorted(SEVERITY.get(term, len(SEVERITY)) for term in terms_of(consequence))
    return [*places, len(SEVERITY) + 1], consequence


def most_severe(consequences: Iterable[str]) -> str:
    return min(consequences, key=_severity, default="")


class Request(NamedTuple):
    """A mask as the user wrote it."""

    name: str
    labels: tuple[str, ...]
    origin: str  # "ready", "own" or "file"


def requested(values: Sequence[str], defined: Mapping[str, Sequence[str]]) -> list[Request]:
    """The masks of --mask; without it, those of --mask-def; without that, `all`."""
    requests: dict[str, Request] = {}
    for value in values or defined or [ALL]:
        own = None if value in defined else OWN_MASK.fullmatch(value)
        for text in [value] if own or value in defined else value.split(","):
            name = " ".join((own[1] if own else text).split())
            if name in defined and not own:
                request = Request(name, tuple(defined[name]), "file")
            else:
                labels = tuple(label.strip() for label in re.split("[,+;]", own[2] if own else name))
                request = Request(name, labels, "own" if own else "ready")
            if not all(request.labels):
                raise OptionError(f"--mask {value}: write a mask's name, or name=term,term.")
            if requests.setdefault(name, request) != request:
                raise OptionError(f"--mask: {name!r} is defined twice.")
    return list(requests.values())


def takes_everything(request: Request) -> bool:
    return request.origin != "file" and ALL in map(term_of, request.labels)


class Masks:
    """The requested masks, in the vocabulary of a group file's labels or, where `labels` is None, of CSQ and ANN."""

    def __init__(self, requests: Sequence[Request], labels: Collection[str] | None) -> None:
        self.names = tuple(request.name for request in requests)
        self.describe_alt = tuple(not takes_everything(request) for request in requests)
        self.notes: list[str] = []
        self._known = set(SEVERITY) if labels is None else {term for label in labels for term in terms_of(label)}
        self._choices = (
            "Use lof, missense, synonymous, all, or Sequence Ontology terms such as stop_gained."
            if labels is None
            else f"The group file's labels are {examples(sorted(self._known), 20)}."
        )
        self._terms = [None if takes_everything(request) else self._resolved(request) for request in requests]

    def _meaning(self, label: str, origin: str) -> set[str]:
        term = term_of(label)
        if term in self._known and origin != "ready":
            return {term}
        # regenie's annotations grade a class in brackets, as in missense(5/5).
        family = READY_MADE.get(term, ())
        return {known for known in self._known if known == term or known.partition("(")[0] in family}

    def _resolved(self, request: Request) -> frozenset[str]:
        meanings = {label: self._meaning(label, request.origin) for label in request.labels}
        absent = [label for label, terms in meanings.items() if not terms]
        # One file of definitions serves many annotation files, and a small one may lack a class. Others may be typos.
        tolerated = request.origin == "file" or all(term_of(label) in READY_MADE for label in absent)
        if absent and (len(absent) == len(meanings) or not tolerated):
            raise OptionError(f"Mask {request.name!r}: no variant can be {examples(absent)}. {self._choices}")
        if absent:
            self.notes.append(f"Mask {request.name}: no variant is labelled {examples(absent)}.")
        return frozenset().union(*meanings.values())

    def holding(self, consequences: list[str]) -> Flags:
        """Masks x consequences."""
        holds = np.ones((len(self._terms), len(consequences)), bool)
        for row, terms in zip(holds, self._terms, strict=True):
            if terms is not None:
                verdict = {text: not terms.isdisjoint(terms_of(text)) for text in set(consequences)}
                row[:] = list(map(verdict.__getitem__, consequences))
        return holds
