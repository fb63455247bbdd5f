"""How many shards and replicas a gallery gets, and on which nodes."""

import math
from collections import Counter
from collections.abc import Mapping

from morf_dist.core.errors import MorfError, UsageError

# Under the first, one shard answers in milliseconds; over the second, it takes too much memory.
FEWEST_PHOTOS, MOST_PHOTOS = 200_000, 1_000_000
MOST_SHARDS = 1024

Placement = tuple[str, ...]
"""The node of each shard of one replica."""


class TooLarge(MorfError):
    """The gallery does not fit into the memory that the cluster has now."""


def plan(
    photos: int, bytes_each: int, cores: int, memory: int, shards: int | None
) -> tuple[int, int]:
    """How many shards, and how many replicas of each to keep the cores busy."""
    if shards is not None and not 1 <= shards <= MOST_SHARDS:
        raise UsageError(f"shards must be from 1 to {MOST_SHARDS}, not {shards}")
    needed = max(photos, 1) * bytes_each
    if needed > memory:
        raise TooLarge(
            f"searching {photos:,} photos takes about {needed / 1e9:.1f} GB of memory, and "
            f"{memory / 1e9:.1f} GB is free; use a larger machine or a cluster"
        )
    shards = shards or max(1, min(photos // FEWEST_PHOTOS, cores), math.ceil(photos / MOST_PHOTOS))
    return shards, max(1, min(cores // shards, memory // needed))


def place(shards: int, replicas: int, nodes: Mapping[str, int]) -> list[Placement]:
    """Spreads every shard of every replica over `nodes`, in proportion to their cores."""
    cores, count = list(Counter(nodes).elements()), shards * replicas
    chosen = [cores[number * len(cores) // count] for number in range(count)]
    return [tuple(chosen[first : first + shards]) for first in range(0, count, shards)]
