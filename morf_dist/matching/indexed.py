"""Matchers that can search a large gallery quickly, and know what they can trust in a probe."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import Face
from morf_dist.matching.flaws import coarseness, harshness
from morf_dist.matching.matcher import Matcher
from morf_dist.relighting.augmented import AugmentedGallery

Field = tuple[int, int | None]
"""A stretch of a code, as the start and stop of a slice."""
Lookup = dict[Field, Array]
"""Weights for some fields. A code's weighted sum is an estimate of its evidence."""


class Conditions(NamedTuple):
    """What a probe shows about itself."""

    harshness: float
    coarseness: float
    tightness: float
    """0 if the photo shows the face's outline, 1 if it is cut close around the features."""

    @classmethod
    def of(cls, face: Face) -> "Conditions":
        tightness = float(np.interp(face.cut_off, (0.3, 0.55), (0, 1)))
        return cls(harshness(face.crop), coarseness(face.resolution), tightness)


class Indexed(Matcher):
    """Gives its evidence in channels, which calibration scales one by one and then adds."""

    code_kinds: frozenset[str] = frozenset()
    """What its codes consist of."""
    fields: tuple[Field, ...] = ()
    """All that its lookups may read."""
    absolute: tuple[bool, ...] = (False,)
    """For each channel, whether a value means much the same for any probe, as a network's does."""
    quick = False
    """Whether to compare only the relit image whose light is nearest to the probe's."""

    def reads_codes_of(self, writer: Matcher) -> bool:
        """Whether a gallery that was enrolled with `writer` holds this matcher's codes."""
        held = writer.code_kinds if isinstance(writer, Indexed) else frozenset()
        return bool(self.code_kinds) and self.code_kinds <= held

    def evidence(self, query: Any, templates: Sequence[Any]) -> Array:
        """(templates, channels), each roughly in spreads of strangers' scores."""
        raise NotImplementedError

    def shares(self, query: Any) -> Array:
        """The weight of each channel; they add up to 1."""
        return np.ones(1)

    def traits(self, query: Any) -> Array:
        """The numbers on which strangers' evidence depends, for calibration to regress on."""
        return np.array([1, *query.conditions])

    def codes(self, gallery: AugmentedGallery) -> Array:
        """(fits, L) int8."""
        raise NotImplementedError

    def lookup(self, query: Any) -> Lookup:
        raise NotImplementedError

    def shortlist_margin(self, query: Any) -> float:
        """How far below the best estimate the best person's may lie."""
        raise NotImplementedError

    def score(self, queries: Sequence[Any], template: Any) -> Array:
        return np.array([self.evidence(q, [template])[0] @ self.shares(q) for q in queries])


def as_code(vectors: Array, length: float) -> Array:
    """`vectors` (..., d) scaled to `length` and rounded."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9
    return np.clip(np.rint(vectors * (length / norms)), -127, 127).astype(np.int8)
