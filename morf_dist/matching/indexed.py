"""Matchers that can search a large gallery quickly, and know what they can trust in a probe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import Face
from morf_dist.matching.matcher import Matcher
from morf_dist.relighting.augmented import AugmentedGallery
from morf_dist.relighting.morf.log_field import LogField

Estimator = Callable[[Array], Array]
"""From codes (rows, L) to rough scores (queries, rows), in spreads of strangers' scores."""


@dataclass(frozen=True)
class Conditions:
    """What a probe shows about itself."""

    light: Array
    harshness: float
    """How much of the log image a point light explains: 0 in even light, 1 if half is dark."""
    coarseness: float
    """0 if the photo has all the detail that the matchers use, 1 for a face 30 pixels wide."""
    cut_off: float

    @classmethod
    def of(cls, face: Face, field: LogField) -> "Conditions":
        reading = field.read_light(face.crop)
        coarseness = float(np.interp(face.resolution, (0.36, 0.75), (1, 0)))
        return cls(reading.light, reading.harshness, coarseness, face.cut_off)


class Indexed(Matcher):
    """Gives its evidence in channels, which calibration scales one by one and then adds."""

    reads_codes_of: tuple[str, ...] = ()
    """The matchers whose galleries hold this one's codes."""
    absolute: tuple[bool, ...] = (False,)
    """For each channel, whether a value means much the same for any probe, as a network's does."""
    quick = False
    """Whether to compare only the relit images whose lights are nearest to the probe's."""

    def evidence(self, query: Any, templates: Sequence[Any]) -> Array:
        """(templates, channels), each roughly in spreads of strangers' scores."""
        raise NotImplementedError

    def shares(self, query: Any) -> Array:
        """The weight of each channel; they add up to 1."""
        return np.ones(1)

    def traits(self, query: Any) -> Array:
        """The numbers on which strangers' evidence depends, for calibration to regress on."""
        shown: Conditions = query.conditions
        return np.array([1, min(shown.harshness, 1), shown.coarseness, shown.cut_off])

    def codes(self, gallery: AugmentedGallery) -> Array:
        """(fits, L) int8."""
        raise NotImplementedError

    def estimator(self, queries: Sequence[Any]) -> Estimator:
        raise NotImplementedError

    def doubt(self, query: Any) -> float:
        """How far below the best estimate the best person's may lie."""
        raise NotImplementedError

    def score(self, queries: Sequence[Any], template: Any) -> Array:
        return np.array([self.evidence(q, [template])[0] @ self.shares(q) for q in queries])


def as_code(vectors: Array, length: float) -> Array:
    """`vectors` (..., d) scaled to `length` and rounded. Products of codes are exact in float32."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9
    return np.clip(np.rint(vectors * (length / norms)), -127, 127).astype(np.int8)
