"""Shortening codes for the approximate index: product quantisation, and lists of similar faces.

All that is learned here is an average over many people, so it holds nobody's code.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.model import Model
from morf_dist.matching.indexed import Field, Lookup
from morf_dist.matching.network import unit_rows

# Each pair of a field's first principal components is stored in this many bits.
BITS, MOST_COMPONENTS = 4, 192
_PEOPLE_PER_LIST, _FEWEST_PER_LIST = 40, 20
_MOST_FOR_COMPONENTS = 16_384
# The gallery may grow this many times before its lists are too long.
_GROWTH = 4


@cache
def faiss() -> Any:
    """On one thread, since there is a worker for each core. Small galleries never import it."""
    import faiss

    faiss.omp_set_num_threads(1)
    return faiss


class Codebook(NamedTuple):
    """For one field. `weights @ code` is near `query(weights) @ point(code)`, plus a constant."""

    axes: Array
    """(components, length of the field)."""
    mean: Array
    """Of the codes along each axis."""
    scales: Array
    """The usual size of a weight along each axis, by which an error there counts."""
    centroids: Array
    """(components / 2, 2 ** BITS, 2)."""

    def points(self, codes: Array) -> Array:
        return (codes.astype(np.float32) @ self.axes.T - self.mean) * self.scales

    def query(self, weights: Array) -> Array:
        return self.axes @ weights.astype(np.float32) / self.scales

    def directions(self, points: Array) -> Array:
        """Without the scales, and without the direction of the mean, which everybody shares."""
        centred, shared = points / self.scales, unit_rows(self.mean)
        return centred - np.outer(centred @ shared, shared)


@dataclass(frozen=True, eq=False)
class Quantiser:
    codebooks: Mapping[Field, Codebook]
    centres: Array
    """Of the lists, along the first field's axes. One, if that is not a network's embedding."""
    photos: int
    """The size of the gallery that it was learned for."""

    @classmethod
    def of(cls, stored: Model) -> "Quantiser":
        lists = stored.part("lists")
        fields = [(start, stop or None) for start, stop in lists["fields"].tolist()]
        codebooks = {field: Codebook(**stored.part(str(at))) for at, field in enumerate(fields)}
        return cls(codebooks, lists["centres"], int(lists["photos"]))

    def stored(self) -> Model:
        fields = np.array([(start, stop or 0) for start, stop in self.codebooks])
        lists = {"fields": fields, "centres": self.centres, "photos": np.array(self.photos)}
        stored = Model({}).with_part("lists", lists)
        for at, codebook in enumerate(self.codebooks.values()):
            stored = stored.with_part(str(at), codebook._asdict())
        return stored

    @cached_property
    def digest(self) -> str:
        return self.stored().digest

    @cached_property
    def columns(self) -> dict[Field, slice]:
        """Where each field is among the bytes that `encode` gives."""
        sizes = [len(codebook.centroids) * BITS // 8 for codebook in self.codebooks.values()]
        ends = np.cumsum(sizes).tolist()
        return {f: slice(e - s, e) for f, s, e in zip(self.codebooks, sizes, ends, strict=True)}

    @property
    def width(self) -> int:
        return max(columns.stop for columns in self.columns.values())

    def suits(self, photos: int) -> bool:
        return photos <= _GROWTH * self.photos

    def has_lists_for(self, fields: Sequence[Field]) -> bool:
        return tuple(fields) == tuple(self.codebooks)[:1]

    def encode(self, codes: Array) -> tuple[Array, Array]:
        """The list (n,) and the short code (n, width) uint8 of each of `codes` (n, L) int8."""
        books = self.codebooks.items()
        points = [codebook.points(codes[:, slice(*field)]) for field, codebook in books]
        short = (
            product_quantiser(codebook.centroids).compute_codes(each)
            for (_, codebook), each in zip(books, points, strict=True)
        )
        likeness = self._first.directions(points[0]) @ self.centres.T
        return likeness.argmax(axis=1), np.hstack(list(short))

    def promise(self, query: Array) -> Array:
        """Of each list, for a query of the first field alone."""
        return self.centres @ (query * self._first.scales)

    @property
    def _first(self) -> Codebook:
        return next(iter(self.codebooks.values()))

    def query(self, lookup: Lookup) -> Array:
        return np.hstack([self.codebooks[field].query(each) for field, each in lookup.items()])


def product_quantiser(centroids: Array) -> Any:
    quantiser = faiss().ProductQuantizer(2 * len(centroids), len(centroids), BITS)
    faiss().copy_array_to_vector(centroids.ravel(), quantiser.centroids)
    return quantiser


def sample_size(photos: int) -> int:
    """From how many people a quantiser is best learned."""
    return _PEOPLE_PER_LIST * _list_count(photos)


def learn_quantiser(sample: Array, fields: Sequence[Field], photos: int) -> Quantiser:
    """`sample` has one int8 code each of people from all over a gallery of so many `photos`."""
    few = sample[:: math.ceil(len(sample) / _MOST_FOR_COMPONENTS)]
    codebooks = {field: _learn_codebook(few[:, slice(*field)]) for field in fields}
    first = codebooks[fields[0]]
    points = first.directions(first.points(sample[:, slice(*fields[0])]))
    count = min(_list_count(photos), len(sample) // _PEOPLE_PER_LIST)
    is_embedding = fields[0][0] == 0
    centres = _cluster(points, count) if is_embedding and count > 1 else 0 * points[:1]
    return Quantiser(codebooks, centres, photos)


def _list_count(photos: int) -> int:
    return round(2 * math.sqrt(photos))


def _learn_codebook(codes: Array) -> Codebook:
    # About the origin and not the mean, since a lookup's weights are as uncentred as codes are.
    codes = codes.astype(np.float32)
    squares, vectors = np.linalg.eigh((codes.T @ codes).astype(float) / len(codes))
    count = min(MOST_COMPONENTS, len(squares))
    # Whole bytes; a field of an odd length gets axes that see nothing.
    spare = -count % 4
    axes = np.pad(vectors.T[::-1][:count], ((0, spare), (0, 0))).astype(np.float32)
    scales = np.sqrt(np.pad(squares[::-1][:count], (0, spare)).clip(0) + 1).astype(np.float32)
    projected = codes @ axes.T
    # The axis that matters most is paired with the one that matters least, and takes its bits.
    ranked = np.argsort(projected.std(axis=0) * scales)
    order = np.column_stack([ranked, ranked[::-1]])[: len(ranked) // 2].ravel()
    blank = np.zeros((len(order) // 2, 2**BITS, 2), np.float32)
    codebook = Codebook(axes[order], projected.mean(axis=0)[order], scales[order], blank)
    quantiser = product_quantiser(blank)
    quantiser.cp.min_points_per_centroid = 1
    quantiser.train(np.resize(codebook.points(codes), (max(len(codes), 2**BITS), len(order))))
    centroids = faiss().vector_to_array(quantiser.centroids).reshape(blank.shape)
    return codebook._replace(centroids=centroids)


def _cluster(points: Array, count: int) -> Array:
    """The centres of spherical k-means, less those of so few that they would resemble a person."""
    options = {"niter": 6, "spherical": True, "min_points_per_centroid": 1}
    kmeans = faiss().Kmeans(points.shape[1], count, **options)
    kmeans.train(units := unit_rows(points))
    lists, sums = kmeans.assign(units)[1], np.zeros_like(kmeans.centroids)
    np.add.at(sums, lists, units)
    return unit_rows(sums[np.bincount(lists, minlength=count) >= _FEWEST_PER_LIST])
