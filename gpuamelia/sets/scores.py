"""Where --weights and --frequency find their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gpuamelia.errors import OptionError
from gpuamelia.model.arrays import Floats
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.annotations import EFFECT_KEYS, Effects, InfoField, info_fields
from gpuamelia.readers.genes.records import GROUP
from gpuamelia.readers.text import examples
from gpuamelia.sets.grouping import Members


class Score(Protocol):
    @property
    def origin(self) -> str: ...

    def of(self, sites: Sites, members: Members) -> Floats:
        """A number for each membership, or NaN."""


@dataclass(frozen=True)
class ListedScore:
    values: Floats
    origin: str = "the group file"

    def of(self, sites: Sites, members: Members) -> Floats:
        return self.values[members.listed]


@dataclass(frozen=True)
class InfoScore:
    field: InfoField
    origin: str

    def of(self, sites: Sites, members: Members) -> Floats:
        info = sites.info or []
        return np.array([self.field.value(sites, info[allele], allele) for allele in members.allele.tolist()], float)


@dataclass(frozen=True)
class EffectScore:
    effects: Effects
    subfield: int
    origin: str

    def of(self, sites: Sites, members: Members) -> Floats:
        pairs = zip(members.allele.tolist(), members.entries or [], strict=True)
        return np.array([self.effects.value(self.subfield, entries, sites, allele) for allele, entries in pairs], float)


def find_score(option: str, field: str, listed: dict[str, Floats], header: Sequence[str]) -> Score:
    """The group file's column, else the INFO field, else the CSQ or ANN subfield. `CSQ/AF` skips to the last."""
    if field in listed:
        return ListedScore(listed[field])
    infos, effects = info_fields(header), Effects.declared_in(header)
    prefix, _, name = field.partition("/")
    if prefix not in ("INFO", *EFFECT_KEYS) or not name:
        prefix, name = "", field
    if prefix in ("", "INFO") and name in infos:
        return InfoScore(infos[name], f"INFO/{name}")
    if effects and prefix in ("", effects.key) and name in effects.subfields:
        return EffectScore(effects, effects.subfields.index(name), f"{effects.key}/{name}")
    if field == GROUP:
        raise OptionError(f"{option} {GROUP}: there is no group file with such values. Name a column or an INFO field.")
    names = [*infos, *(effects.subfields if effects else ())]
    names.sort(key=lambda other: name.lower() not in other.lower())
    choices = f" The VCF has {examples(names, 10)}." if names else ""
    raise OptionError(f"{option} {field}: neither the group file nor the VCF's header has this field.{choices}")
