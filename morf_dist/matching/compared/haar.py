"""Boosted Haar-like features that tell same pairs from different ones (Jones and Viola, 2003).

A feature votes for a pair when one rectangle filter answers nearly alike in both images.
"""

from collections.abc import Sequence

import cv2
import numba
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH, Face
from morf_dist.core.model import Model
from morf_dist.core.training import TrainingSet
from morf_dist.matching.compared.pixels import shifted
from morf_dist.matching.matcher import ImageMatcher

# A filter is two boxes less the box around them, as (left, top, right, bottom) in cells:
# edges and bars in both directions, a spot, and a chequer.
_SHAPES = np.array(
    [
        [(0, 0, 1, 1), (0, 0, 1, 1), (0, 0, 2, 1)],
        [(0, 0, 1, 1), (0, 0, 1, 1), (0, 0, 1, 2)],
        [(1, 0, 2, 1), (1, 0, 2, 1), (0, 0, 3, 1)],
        [(0, 1, 1, 2), (0, 1, 1, 2), (0, 0, 1, 3)],
        [(1, 1, 2, 2), (1, 1, 2, 2), (0, 0, 3, 3)],
        [(0, 0, 1, 1), (1, 1, 2, 2), (0, 0, 2, 2)],
    ]
)
_CELL_SIZES = (1.5, 12)
_LOG_LEVELS = np.rint(61 * np.log1p(np.arange(256) / 4)).astype(np.uint8)
# Answers saturate at this share of the local contrast: light changes their size more than sign.
_SATURATION = 0.1
_THRESHOLDS = np.array([60, 120, 180])

# Each region of a probe may lie a few pixels off, at a cost in votes for each squared pixel.
_REGIONS, _SHIFTS, _SHIFT_COST = (3, 2), (-2, -1, 0, 1, 2), 0.0005
_COSTS = _SHIFT_COST * np.add.outer(np.square(_SHIFTS), np.square(_SHIFTS)).ravel()

_PAIRS = 4000
_JITTER = 0.7
_BATCHES, _CANDIDATES, _ROUNDS = 64, 128, 16
# Small steps spread the vote over many features, which carries over better to new people.
_STEP = 0.6


class Haar(ImageMatcher):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        part = model.part("haar")
        regions = _regions(part["filters"])
        order = np.argsort(regions, kind="stable")
        self.filters, self.thresholds = part["filters"][order], part["thresholds"][order]
        self.votes = part["votes"][order] / abs(part["votes"]).sum()
        self._regions = regions[order]
        self._starts = np.searchsorted(self._regions, np.arange(np.prod(_REGIONS) + 1))

    @classmethod
    def learn(cls, training: TrainingSet, model: Model) -> Model:
        return model.with_part("haar", boost(training))

    def describe(self, images: Array) -> Array:
        return responses(integrals(images), self.filters)

    def compare(self, probes: Array, gallery: Array) -> Array:
        return _count_votes(probes, gallery, self.thresholds, self.votes)

    def queries(self, faces: Sequence[Face]) -> Sequence[Array]:
        """Each is (shifts, filters)."""
        return [self.describe(shifted(face.crop, _SHIFTS)) for face in faces]

    def score(self, queries: Sequence[Array], template: Array) -> Array:
        """The most votes for any image, once the probe is aligned with the nearest one."""
        unshifted = np.stack([query[len(query) // 2] for query in queries])
        nearest = template[self.compare(unshifted, template).argmax(axis=1)]
        aligned, costs = zip(*map(self._aligned, queries, nearest), strict=True)
        return self.compare(np.stack(aligned), template).max(axis=1) - costs

    def _aligned(self, query: Array, image: Array) -> tuple[Array, float]:
        """The probe's answers with each region at its best shift, and what those shifts cost."""
        votes = _votes_by_region(query, image, self.thresholds, self.votes, self._starts)
        best = (votes - _COSTS).argmax(axis=1)
        return query[best[self._regions], np.arange(len(image))], _COSTS[best].sum()


def _regions(filters: Array) -> Array:
    """The region of the image that holds each filter's centre."""
    left, top, right, bottom = filters[:, 2].astype(int).T
    rows, columns = _REGIONS
    row, column = (top + bottom) * rows // (2 * HEIGHT), (left + right) * columns // (2 * WIDTH)
    return row * columns + column


def boost(training: TrainingSet) -> dict[str, Array]:
    """AdaBoost, each batch of rounds choosing among fresh random filters."""
    random = np.random.default_rng(0)
    images, first, second, labels = _pairs(training, random)
    sums = integrals(images)
    weights = np.full(len(labels), 1 / len(labels), np.float32)
    filters, thresholds, votes = [], [], []
    for _ in range(_BATCHES):
        candidates = _random_filters(random)
        answers = responses(sums, candidates).astype(np.int16)
        gaps = abs(answers[first] - answers[second]).T
        alike = (gaps[:, None] <= _THRESHOLDS[:, None]).reshape(-1, len(labels))
        rights = np.where(alike == labels, np.float32(1), np.float32(-1))
        for _ in range(_ROUNDS):
            edges = rights @ weights
            best = int(np.argmax(edges))
            vote = _STEP * np.arctanh(min(edges[best], 0.99))
            weights *= np.exp(-vote * rights[best])
            weights /= weights.sum()
            filters.append(candidates[best // len(_THRESHOLDS)])
            thresholds.append(_THRESHOLDS[best % len(_THRESHOLDS)])
            votes.append(vote)
    return {
        "filters": np.array(filters, np.uint8),
        "thresholds": np.array(thresholds, np.int16),
        "votes": np.array(votes, np.float16),
    }


def _pairs(training: TrainingSet, random: np.random.Generator) -> tuple[Array, Array, Array, Array]:
    """Images, two indices for each pair, and whether it shows one person.

    A same pair and its different twin share their first image and, as nearly as possible, the
    light of their second, so that the light tells nothing.
    """
    people = [*training.lit, *(person.mirrored() for person in training.lit)]
    images = np.concatenate([person.crops for person in people])
    starts = np.cumsum([0, *(len(person.crops) for person in people)])
    count = len(training.lit)
    pairs = []
    for one in random.integers(len(people), size=_PAIRS):
        other = one - one % count + (one + random.integers(1, count)) % count
        lights = people[one].lights
        i, j = random.choice(len(lights), 2, replace=False)
        twin = np.argmin(abs(people[other].lights - lights[j]).sum(axis=1))
        pairs += [(starts[one] + i, starts[one] + j), (starts[one] + i, starts[other] + twin)]
    used, indices = np.unique(pairs, return_inverse=True)
    labels = np.arange(len(pairs)) % 2 == 0
    return (
        np.stack([_jittered(images[i], random) for i in used]),
        indices[:, 0],
        indices[:, 1],
        labels,
    )


def _jittered(image: Array, random: np.random.Generator) -> Array:
    """`image` about as badly aligned as a probe may be."""
    turn, zoom, *shift = random.normal(0, _JITTER, 4)
    move = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), turn, 1 + zoom / WIDTH)
    move[:, 2] += shift
    return cv2.warpAffine(image, move, (WIDTH, HEIGHT), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)


def _random_filters(random: np.random.Generator) -> Array:
    """(_CANDIDATES, 3, 4) boxes in pixels; small cells are the likeliest."""
    shapes = _SHAPES[random.integers(len(_SHAPES), size=_CANDIDATES)]
    smallest, largest = np.log(_CELL_SIZES)
    cells = np.rint(np.exp(random.uniform(smallest, largest, (_CANDIDATES, 1, 2)))).astype(int)
    boxes = shapes * np.tile(cells, 2)
    corners = random.integers(np.array([WIDTH, HEIGHT]) + 1 - boxes[:, 2:, 2:])
    return (boxes + np.tile(corners, 2)).astype(np.uint8)


def integrals(images: Array) -> Array:
    """Integral images of the log grey levels and their squares, (2, HEIGHT + 1, WIDTH + 1, n)."""
    sums = np.empty((len(images), 2, HEIGHT + 1, WIDTH + 1), np.int32)
    for image, pair in zip(images, sums, strict=True):
        pair[0], pair[1] = cv2.integral2(cv2.LUT(image, _LOG_LEVELS))
    return np.ascontiguousarray(np.moveaxis(sums, 0, -1))


def responses(sums: Array, filters: Array) -> Array:
    """Each filter's answer relative to the contrast under it, (n, filters) int8."""
    first, second, outer = np.moveaxis(filters.astype(int), 1, 0)
    levels, squares = sums
    means = _means(levels, outer)
    answers = (_means(levels, first) + _means(levels, second)) / 2 - means
    contrasts = np.sqrt(_means(squares, outer) - means**2 + 0.25)
    return np.rint(120 * np.tanh(answers / (_SATURATION * contrasts))).T.astype(np.int8, order="C")


def _means(integral: Array, boxes: Array) -> Array:
    left, top, right, bottom = boxes.T
    total = integral[bottom, right] - integral[bottom, left]
    total -= integral[top, right] - integral[top, left]
    return total.astype(np.float32) / ((right - left) * (bottom - top))[:, None].astype(np.float32)


@numba.njit(cache=True, fastmath=True)
def _count_votes(probes: Array, gallery: Array, thresholds: Array, votes: Array) -> Array:
    scores = np.empty((len(probes), len(gallery)), np.float32)
    for i in range(len(probes)):
        for j in range(len(gallery)):
            scores[i, j] = _votes(probes[i], gallery[j], thresholds, votes)
    return scores


@numba.njit(cache=True, fastmath=True)
def _votes_by_region(
    shifts: Array, image: Array, thresholds: Array, votes: Array, starts: Array
) -> Array:
    """(regions, shifts), where region r has the filters from `starts[r]` to `starts[r + 1]`."""
    scores = np.empty((len(starts) - 1, len(shifts)), np.float32)
    for region in range(len(scores)):
        a, b = starts[region], starts[region + 1]
        for i in range(len(shifts)):
            scores[region, i] = _votes(shifts[i, a:b], image[a:b], thresholds[a:b], votes[a:b])
    return scores


@numba.njit(inline="always")
def _votes(first: Array, second: Array, thresholds: Array, votes: Array) -> np.float32:
    total = np.float32(0)
    for k in range(len(votes)):
        gap = np.int16(np.int16(first[k]) - np.int16(second[k]))
        total += votes[k] * np.float32(np.int16(abs(gap)) <= thresholds[k])
    return total
