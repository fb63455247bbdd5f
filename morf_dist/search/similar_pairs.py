"""Pairs of people who look like one person: finding them block by block, and which to report.

A pair's score is the calibrated score of its two most alike photos.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morf_dist.calibration.pairs import EmbeddingScorer
from morf_dist.core.arrays import Array
from morf_dist.core.person import Person, Photo
from morf_dist.gallery.embeddings import Embeddings, Selection
from morf_dist.gallery.gallery import Gallery
from morf_dist.matching.matcher import matcher_class
from morf_dist.matching.network import unit_rows

# Enough for the products to outweigh reading and sending, and done in about half a second.
BLOCK_PHOTOS = 8192
# One face under n names would otherwise give n squared pairs.
MOST_PARTNERS = 10
STRIP_PHOTOS = 512
# Pairs are kept down to this far below the floor, since rescoring may lift them.
NEAR = 1.5
# The histogram of scores starts this far below the floor, and has this many bins a unit.
_MARGIN, _BINS_PER_UNIT, _BINS = 2, 10, 400
_FEWEST_NEAR_MISSES = 900
# More would hide a small gallery that is mostly one person.
_LARGEST_SHIFT = 2.5


@dataclass(frozen=True)
class Pair:
    """Two names that seem to be one person's."""

    subject: str
    other: str
    score: float
    """About one pair of strangers' photos in 10^score is as alike."""


class Compared(NamedTuple):
    pairs: list[Pair]
    """Those above the floor, or NEAR it."""
    histogram: Array
    """How many pairs of people have each score, near misses included."""


def work_in_photos(comparisons: float) -> int:
    """How many photos could be enrolled in the time that `comparisons` take."""
    return round(comparisons / 1_000_000)


def gallery_scorer(gallery: Gallery, sample: Array) -> EmbeddingScorer:
    """For the matcher that made the embeddings, whichever one the gallery is searched with."""
    return EmbeddingScorer(matcher_class(gallery.recipe.matcher)(gallery.model), sample)


def floor_for(
    scorer: EmbeddingScorer, sample: Array, comparisons: float, false_pairs: float
) -> float:
    """The score that `false_pairs` of so many comparisons of strangers' photos pass.

    A tenth of strangers' scores pass 1. People of one kind, or from one camera, score higher
    among themselves, and the gallery's `sample` shows by how much.
    """
    floor = float(np.log10(max(comparisons, 1) / false_pairs))
    if len(sample) < 3:
        return floor
    rows = scorer.prepare(sample)
    scores = np.sort(scorer.scores(rows, rows)[np.tri(len(rows), k=-1, dtype=bool)])
    # The highest are passed over, since everyone may be there twice.
    tenth = scores[-1 - len(scores) // 10 - len(rows) // 2]
    return floor + float(np.clip(tenth - 1, 0, _LARGEST_SHIFT))


def closest_photos(one: Person, other: Person) -> tuple[Photo, Photo]:
    """The photo of each that is most like one of the other's."""
    ours, theirs = (np.stack([photo.embedding for photo in p.photos]) for p in (one, other))
    row, column = divmod(int((unit_rows(ours) @ unit_rows(theirs).T).argmax()), len(theirs))
    return one.photos[row], other.photos[column]


def photos_in(selections: Iterable[Selection]) -> float:
    """About how many, from the log alone."""
    return sum(info.photos * len(positions) / info.people for info, positions in selections)


def blocks(selections: Iterable[Selection], scale: int = 1) -> Iterator[list[Selection]]:
    """The selections in groups of about `scale` times BLOCK_PHOTOS photos."""
    block, photos = [], 0.0
    for selection in selections:
        block.append(selection)
        photos += photos_in([selection])
        if photos >= scale * BLOCK_PHOTOS:
            yield block
            block, photos = [], 0
    if block:
        yield block


def compare_blocks(
    scorer: EmbeddingScorer, left: Embeddings, right: Embeddings | None, floor: float
) -> Compared:
    """Everyone on the `left` against everyone on the `right`, or against each other if None."""
    people = left if right is None else Embeddings.joined([left, right])
    rows = scorer.prepare(people.vectors) if left.names else left.vectors
    owners = people.owners()
    histogram = np.zeros(_BINS, int)
    ends, scores = np.empty((0, 2), int), np.empty(0)
    for start in range(0, len(left.vectors), STRIP_PHOTOS):
        strip = rows[start : min(start + STRIP_PHOTOS, len(left.vectors))]
        first = start if right is None else len(left.vectors)
        ours, theirs, found = scorer.above(strip, rows[first:], floor - _MARGIN)
        near = np.column_stack([owners[start + ours], owners[first + theirs]])
        once = near[:, 0] < near[:, 1]
        near, found = best_of_each(near[once], found[once])
        histogram += _histogram(found, floor)
        ends = np.vstack([ends, near[found > floor - NEAR]])
        ends, scores = best_of_each(ends, np.hstack([scores, found[found > floor - NEAR]]))
        kept = _among_best_partners(ends)
        ends, scores = ends[kept], scores[kept]
    named = zip(ends.tolist(), scores.tolist(), strict=True)
    pairs = [Pair(people.names[a], people.names[b], round(score, 3)) for (a, b), score in named]
    return Compared(pairs, histogram)


def compared_pairs(pairs: Iterable[Pair], floor: float) -> Compared:
    """Of pairs that were found some other way, in which two names may come more than once."""
    once = each_once(pairs)
    return Compared(once, _histogram(np.array([pair.score for pair in once]), floor))


def _histogram(scores: Array, floor: float) -> Array:
    bins = ((scores - floor + _MARGIN) * _BINS_PER_UNIT).astype(int).clip(0, _BINS - 1)
    return np.bincount(bins, minlength=_BINS)


def each_once(pairs: Iterable[Pair]) -> list[Pair]:
    """Each two names with their highest score, whichever of them came first; best first."""
    once: dict[frozenset[str], Pair] = {}
    for pair in sorted(pairs, key=lambda pair: (-pair.score, pair.subject, pair.other)):
        if pair.subject != pair.other:
            once.setdefault(frozenset([pair.subject, pair.other]), pair)
    return list(once.values())


class PairTally:
    """Gathers what blocks have found, so that about `false_pairs` of strangers are reported."""

    def __init__(self, floor: float, false_pairs: float) -> None:
        self.floor, self._false_pairs = floor, false_pairs
        self._pairs: list[Pair] = []
        self._pruned_length = 0
        self._histogram = np.zeros(_BINS, int)

    def add(self, compared: Compared) -> None:
        self._histogram += compared.histogram
        self._pairs += compared.pairs
        if len(self._pairs) > 2 * self._pruned_length:
            self._prune()

    @property
    def least(self) -> float:
        """The lowest score that tells it anything."""
        return self.floor - _MARGIN

    def pairs(self, short_by: float = 0) -> list[Pair]:
        """Those that pass the threshold, or are `short_by` at most NEAR; best first."""
        self._prune()
        threshold = self.threshold() - short_by
        return [pair for pair in self._pairs if pair.score >= threshold]

    def threshold(self) -> float:
        """The floor, or more if the tail of this gallery's strangers is heavier than expected.

        For each false pair, 90 should miss the threshold by between 1 and 2. A surplus of those
        counts only where the scores thin out steeply, as strangers' do and duplicates' don't.
        """
        in_unit = np.convolve(self._histogram, np.ones(_BINS_PER_UNIT), "valid")
        near, nearer = in_unit[:-_BINS_PER_UNIT], in_unit[_BINS_PER_UNIT:]
        crowded = (near > max(90 * self._false_pairs, _FEWEST_NEAR_MISSES)) & (near > 2 * nearer)
        return self.floor + int(crowded.argmin()) / _BINS_PER_UNIT

    def _prune(self) -> None:
        once = each_once(self._pairs)
        kept = _among_best_partners(np.array([(pair.subject, pair.other) for pair in once], object))
        self._pairs = [pair for pair, keep in zip(once, kept, strict=True) if keep]
        self._pruned_length = len(self._pairs)


def best_of_each(ends: Array, scores: Array) -> tuple[Array, Array]:
    """Each pair of people in `ends` (n, 2) once, with its highest score; best first."""
    order = np.argsort(-scores, kind="stable")
    _, firsts = np.unique(ends[order, 0] * 2**32 + ends[order, 1], return_index=True)
    kept = order[np.sort(firsts)]
    return ends[kept], scores[kept]


def _among_best_partners(ends: Array) -> Array:
    """Which pairs of `ends` (n, 2), best first, are among the MOST_PARTNERS of either person."""
    ranks = ranks_among_equals(ends.ravel())
    return np.minimum(ranks[::2], ranks[1::2]) < MOST_PARTNERS


def ranks_among_equals(values: Array) -> Array:
    """For each value, how often it has come before."""
    order = np.argsort(values, kind="stable")
    ranks = np.empty(len(values), int)
    ranks[order] = np.arange(len(values)) - values[order].searchsorted(values[order])
    return ranks
