"""Rescoring pairs by their people's runners-up in the gallery (adaptive score normalisation).

Most false pairs are of faces that are close to many others. Calibration knows that of people in
general, and the runners-up show it for this gallery.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from morf_dist.calibration.pairs import EmbeddingScorer
from morf_dist.core.arrays import Array
from morf_dist.gallery.embeddings import Embeddings
from morf_dist.search.similar_pairs import STRIP_PHOTOS, Pair, best_of_each, ranks_among_equals

# Five, and one to spare for the partner.
RUNNERS_UP = 6
# How much of what each person's runners-up score above the usual comes off a pair's score.
_SHARE = 0.75


def runners_up(
    scorer: EmbeddingScorer, people: Embeddings, block: Embeddings, least: float, most: float
) -> Array:
    """Each person's highest scores with others in `block`, (people, RUNNERS_UP), at least `least`.

    Whoever scores over `most` is no runner-up, but perhaps the same person once more.
    """
    ours, theirs = scorer.prepare(people.vectors), scorer.prepare(block.vectors)
    our_owners, their_owners = people.owners(), block.owners()
    places = {name: at for at, name in enumerate(block.names)}
    themselves = np.array([places.get(name, -1) for name in people.names])
    table = np.full((len(people.names), RUNNERS_UP), least, float)
    for start in range(0, len(ours), STRIP_PHOTOS):
        rows, columns, scores = scorer.above(ours[start : start + STRIP_PHOTOS], theirs, least)
        ends = np.column_stack([our_owners[start + rows], their_owners[columns]])
        ends, scores = best_of_each(ends, scores)
        others = (ends[:, 1] != themselves[ends[:, 0]]) & (scores <= most)
        owners, scores = ends[others, 0], scores[others]
        ranks = ranks_among_equals(owners)
        top = ranks < RUNNERS_UP
        np.maximum.at(table, (owners[top], ranks[top]), scores[top])
    return table


def highest(tables: Iterable[Array]) -> Array:
    """The runners-up of several blocks together, lowest first."""
    return np.sort(np.hstack(list(tables)), axis=1)[:, -RUNNERS_UP:]


def rescored(
    pairs: Iterable[Pair], tables: Mapping[str, Array], usual: Sequence[str]
) -> list[Pair]:
    """`tables` has the `highest` runners-up of the pairs' people, and of some `usual` ones."""
    usual_level = np.mean([tables[name][1:] for name in usual])

    def excess(name: str, score: float) -> float:
        """The partner is left out if among them, and else the spare lowest is."""
        row = tables[name]
        partner = np.isclose(row, score, rtol=0, atol=0.002).argmax()
        return float(np.delete(row, partner).mean() - usual_level)

    excesses = ((p, excess(p.subject, p.score) + excess(p.other, p.score)) for p in pairs)
    return [replace(pair, score=round(pair.score - _SHARE * by, 3)) for pair, by in excesses]
