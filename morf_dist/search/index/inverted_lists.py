"""Short codes in FAISS's inverted lists, of which a lookup visits the most promising."""

import math
from collections.abc import Sequence

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.matching.indexed import Field
from morf_dist.search.index.quantiser import BITS, Quantiser, faiss, product_quantiser

# A lookup reads about this many codes, times the square root of the gallery's photos.
# Embeddings hardly cluster, so with a third of it one right answer in twenty would be lost.
REACH = 700
_ROWS_AT_ONCE = 1 << 18


def visits(quantiser: Quantiser, queries: Array, photos: int) -> Array:
    """The lists to read for each of the first field's `queries`, in a gallery of that size."""
    count = math.ceil(len(quantiser.centres) * min(REACH / math.sqrt(photos), 1))
    # One by one, so that no sum is rounded differently in another batch.
    promise = np.array([quantiser.promise(query) for query in queries])
    return np.argpartition(-promise, count - 1, axis=1)[:, :count]


class InvertedLists:
    """Of some fields of the short codes. They are one list, unless the quantiser has lists."""

    def __init__(
        self, quantiser: Quantiser, fields: Sequence[Field], lists: Array, short_codes: Array
    ) -> None:
        centroids = np.concatenate([quantiser.codebooks[field].centroids for field in fields])
        count = len(quantiser.centres) if quantiser.has_lists_for(fields) else 1
        width, product = 2 * len(centroids), faiss().METRIC_INNER_PRODUCT
        # FAISS wants something that would choose lists, though it is told which to visit.
        self._chooser = faiss().IndexFlatIP(width)
        self._chooser.add(np.zeros((count, width), np.float32))
        plain = faiss().IndexIVFPQ(self._chooser, width, count, len(centroids), BITS, product)
        plain.pq, plain.by_residual, plain.is_trained = product_quantiser(centroids), False, True
        numbers = lists.astype("<u4")[:, None].view(np.uint8)[:, : plain.coarse_code_size()]
        for start in range(0, len(lists), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            parts = [short_codes[rows, quantiser.columns[field]] for field in fields]
            ids = np.arange(start, start + len(parts[0]))
            plain.add_sa_codes(np.hstack([numbers[rows], *parts]), ids)
        self._index = faiss().IndexIVFPQFastScan(plain)
        self._index.orig_invlists = None

    def search(self, queries: Array, visited: Array | None, depth: int) -> tuple[Array, Array]:
        """The rough scores and rows of the best `depth` for each query; -1 where there is none.

        `visited` has each query's lists, or is None for all.
        """
        if visited is None:
            visited = np.tile(np.arange(self._index.nlist), (len(queries), 1))
        self._index.nprobe = visited.shape[1]
        unused = np.zeros(visited.shape, np.float32)
        return self._index.search_preassigned(queries, depth, visited, unused)
