"""Newcomers against a large gallery, through its index: only their nearest people are scored."""

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.gallery.embeddings import Embeddings
from morf_dist.matching.network import unit_rows
from morf_dist.search.pool import Replica
from morf_dist.search.shard import Shard
from morf_dist.search.similar_pairs import MOST_PARTNERS, Pair, gallery_scorer


def close_pairs(replica: Replica, people: Embeddings, sample: Array, least: float) -> list[Pair]:
    """Each of `people` with those of their nearest others who score above `least`."""
    if not people.names:
        return []
    return [pair for own in replica.ask_all(_close_pairs, people, sample, least) for pair in own]


def _close_pairs(
    shard: Shard, version: int, people: Embeddings, sample: Array, least: float
) -> list[Pair]:
    gallery, contents = shard.stored(version)
    scorer, field = gallery_scorer(gallery, sample), (0, people.vectors.shape[1])
    lookups = [{field: unit} for unit in unit_rows(people.vectors)]
    nominations = shard.index(version).nominate(lookups, [0] * len(lookups), MOST_PARTNERS // 2)
    photos, names, vectors = [], [], []
    for photo, (owner, nomination) in enumerate(zip(people.owners(), nominations, strict=True)):
        for _, name, segment, position in set(nomination.nominees):
            if name != people.names[owner]:
                stored = contents.parts[segment].stored
                for row in stored.roster.photo_rows(position):
                    photos.append(photo)
                    names.append((people.names[owner], name))
                    vectors.append(stored.embeddings[row])
    if not photos:
        return []
    scores = scorer.paired(
        scorer.prepare(people.vectors)[photos], scorer.prepare(np.array(vectors))
    )
    return [Pair(*names[at], round(float(scores[at]), 3)) for at in np.flatnonzero(scores > least)]
