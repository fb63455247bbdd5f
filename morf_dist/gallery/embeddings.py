"""People's names and embeddings alone, which are a small part of what a segment holds."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.gallery.folder import THREADS
from morf_dist.gallery.gallery import Gallery, retrying
from morf_dist.gallery.segment import Roster
from morf_dist.gallery.snapshot import SegmentInfo

_SAMPLED_PEOPLE, _SAMPLED_SEGMENTS = 1000, 32

Selection = tuple[SegmentInfo, Sequence[int]]
"""Some people of a segment, by their positions."""


class Embeddings(NamedTuple):
    """All the photos of some people."""

    names: list[str]
    counts: Array
    """How many photos each person has."""
    vectors: Array
    """A row for each photo, person after person."""

    @classmethod
    def of(cls, roster: Roster, vectors: Array, positions: Sequence[int]) -> "Embeddings":
        """The people at ascending `positions` of a segment whose embeddings are `vectors`."""
        counts = np.diff(roster.photo_offsets)
        chosen = np.zeros(len(counts), bool)
        chosen[list(positions)] = True
        names = [roster.names[at] for at in positions]
        return cls(names, counts[chosen], vectors[np.repeat(chosen, counts)])

    @classmethod
    def joined(cls, parts: Iterable["Embeddings"]) -> "Embeddings":
        filled = [part for part in parts if part.names]
        if not filled:
            return cls([], np.empty(0, int), np.empty((0, 0), np.float32))
        names, counts, vectors = zip(*filled, strict=True)
        return cls([n for own in names for n in own], np.hstack(counts), np.vstack(vectors))

    def owners(self) -> Array:
        """For each photo, its person's place in `names`."""
        return np.repeat(np.arange(len(self.names)), self.counts)


def read_embeddings(gallery: Gallery, people: Iterable[Selection]) -> Embeddings:
    """Raises `SegmentGone` if a newer version has dropped one of the segments."""

    def read(selection: Selection) -> Embeddings:
        info, positions = selection
        with gallery.files(info) as files:
            return Embeddings.of(files.roster(), files.column("embeddings"), positions)

    with ThreadPoolExecutor(THREADS) as pool:
        return Embeddings.joined(pool.map(read, people))


def sample_embeddings(gallery: Gallery) -> Array:
    """One embedding each of up to 1,000 people, from all over the gallery."""

    def read() -> Array:
        infos = list(gallery.snapshot().segments.values())
        if len(infos) > _SAMPLED_SEGMENTS:
            ends = np.cumsum([info.people for info in infos])
            places = ends.searchsorted(np.linspace(1, ends[-1], _SAMPLED_SEGMENTS))
            infos = [infos[at] for at in np.unique(places)]
        people = read_embeddings(gallery, ((info, info.live) for info in infos))
        firsts = (np.cumsum(people.counts) - people.counts)[np.argsort(people.names)]
        return people.vectors[evenly_spaced(firsts, _SAMPLED_PEOPLE)]

    return retrying(read)


def evenly_spaced(items: Array, most: int) -> Array:
    """All of `items`, or `most` of them at equal steps."""
    return items[np.arange(most) * len(items) // most] if len(items) > most else items
