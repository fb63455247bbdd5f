"""A gallery against itself, and newcomers against a gallery, on the shard pool.

Each call to a shard compares one block with one block. So memory beyond the pool's own is flat,
and searches take their turns in between.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from morf_dist.core.arrays import Array
from morf_dist.core.errors import UsageError
from morf_dist.gallery.embeddings import Embeddings, Selection, sample_embeddings
from morf_dist.gallery.gallery import Gallery
from morf_dist.search.contents import cohort_order
from morf_dist.search.neighbours import close_pairs
from morf_dist.search.pool import Pool, Replica
from morf_dist.search.shard import Shard
from morf_dist.search.similar_pairs import (
    NEAR,
    Compared,
    Pair,
    PairTally,
    blocks,
    compare_blocks,
    compared_pairs,
    floor_for,
    gallery_scorer,
)
from morf_dist.search.standing_out import highest, rescored, runners_up

FALSE_PAIRS, MOST_FALSE_PAIRS = 10, 10_000
# In a small gallery, ten false pairs would put most people under suspicion.
_FALSE_PAIRS_PER_PERSON = 0.002
# Among fewer people, runners-up are mostly chance.
_FEWEST_TO_RESCORE = 100
_USUAL_PEOPLE, _PEOPLE_AT_ONCE = 256, 4096

_Turn = tuple[int, str]
"""A block's number in its shard, and its first segment: an order of all the pool's blocks."""


def find_duplicates(
    gallery: Gallery,
    pool: Pool,
    false_pairs: float | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Pair]:
    """The pairs of names that seem one person, best first; about `false_pairs` are strangers."""
    check_request(gallery, false_pairs)
    sample = sample_embeddings(gallery)
    scorer = gallery_scorer(gallery, sample)

    def job(replica: Replica) -> tuple[int, list[Pair]]:
        snapshot, photos = replica.version.snapshot, replica.version.photos
        false = false_pairs or min(FALSE_PAIRS, _FALSE_PAIRS_PER_PERSON * max(snapshot.people, 1))
        tally = PairTally(floor_for(scorer, sample, photos * (photos - 1) / 2, false), false)
        # Now, or an erasure during the hours that a million take would make it start again.
        replica.ask_all(_read_embeddings)
        turns = sorted(turn for own in replica.ask_all(_turns) for turn in own)
        depth = turns[-1][0] + 1 if turns else 0
        done, total = 0, sum(depth - number for number, _ in turns)
        for turn in turns:
            [left] = filter(None, replica.ask_all(_block_at, turn))
            for number in range(turn[0], depth):
                progress(done, total)
                done += 1
                answers = replica.ask_all(_compare, number, left, turn, sample, tally.floor)
                for compared in filter(None, answers):
                    tally.add(compared)
        if snapshot.people < _FEWEST_TO_RESCORE:
            return snapshot.version, tally.pairs()
        return snapshot.version, _standing_out(replica, depth, sample, tally)

    version, pairs = pool.run(job)
    if gallery.snapshot().version != version:
        # Nobody who was erased meanwhile is named.
        home = gallery.directory().address
        pairs = [pair for pair in pairs if home(pair.subject) and home(pair.other)]
    in_order = (
        replace(pair, subject=min(pair.subject, pair.other), other=max(pair.subject, pair.other))
        for pair in pairs
    )
    return sorted(in_order, key=lambda pair: (-pair.score, pair.subject, pair.other))


def compare_with_pool(pool: Pool, people: Embeddings, sample: Array, tally: PairTally) -> set[str]:
    """Adds to `tally` how `people` compare with the pool's, and returns the pool's segments."""

    def job(replica: Replica) -> tuple[set[str], list[Compared | None]]:
        snapshot = replica.version.snapshot
        if replica.version.is_approximated:
            pairs = close_pairs(replica, people, sample, tally.least)
            return set(snapshot.segments), [compared_pairs(pairs, tally.floor)]
        answers = [
            answer
            for number in range(max(map(len, replica.ask_all(_turns))))
            for answer in replica.ask_all(_compare, number, people, (-1, ""), sample, tally.floor)
        ]
        return set(snapshot.segments), answers

    segments, answers = pool.run(job)
    for compared in filter(None, answers):
        tally.add(compared)
    return segments


def check_request(gallery: Gallery, false_pairs: float | None) -> None:
    """Refuses what cannot be done, before a pool is loaded for it."""
    if not gallery.network:
        raise UsageError(
            f"finding duplicates needs a face network, and the matcher {gallery.recipe.matcher!r} "
            "has none; `morf rebuild --matcher fused` makes a gallery that has"
        )
    if false_pairs is not None and not 0 < false_pairs <= MOST_FALSE_PAIRS:
        raise UsageError(
            f"false-pairs must be above 0 and at most {MOST_FALSE_PAIRS:,}, not {false_pairs}"
        )


def _standing_out(replica: Replica, depth: int, sample: Array, tally: PairTally) -> list[Pair]:
    """The pairs that pass once they are rescored by their people's runners-up."""
    pairs, threshold = tally.pairs(short_by=NEAR), tally.threshold()
    if not pairs:
        return []
    usual = _lowest_lots(name for own in replica.ask_all(_usual_people) for name in own)
    names = sorted({*usual, *(name for pair in pairs for name in (pair.subject, pair.other))})
    # About 300 strangers pass it for each person.
    least = math.log10(replica.version.photos / 300)
    tables: dict[str, Array] = {}
    for start in range(0, len(names), _PEOPLE_AT_ONCE):
        people = Embeddings.joined(
            replica.ask_all(_named, set(names[start : start + _PEOPLE_AT_ONCE]))
        )
        table = highest(
            answer
            for number in range(depth)
            for answer in replica.ask_all(_runners_up, number, people, sample, least, threshold)
            if answer is not None
        )
        tables.update(zip(people.names, table, strict=True))
    return [pair for pair in rescored(pairs, tables, usual) if pair.score >= threshold]


def _lowest_lots(names: Iterable[str]) -> list[str]:
    return heapq.nsmallest(_USUAL_PEOPLE, names, key=cohort_order)


def _usual_people(shard: Shard, version: int) -> list[str]:
    return [member.name for member in shard.stored(version)[1].lowest_lots(_USUAL_PEOPLE)]


def _named(shard: Shard, version: int, names: set[str]) -> Embeddings:
    parts = shard.stored(version)[1].parts.values()
    block = [(p.info, [at for at in p.live if p.stored.roster.names[at] in names]) for p in parts]
    return _embeddings(shard, version, block)


def _runners_up(
    shard: Shard,
    version: int,
    number: int,
    people: Embeddings,
    sample: Array,
    least: float,
    most: float,
) -> Array | None:
    for own, block in _blocks(shard, version).items():
        if own[0] == number:
            scorer = gallery_scorer(shard.stored(version)[0], sample)
            return runners_up(scorer, people, _embeddings(shard, version, block), least, most)
    return None


def _read_embeddings(shard: Shard, version: int) -> None:
    for part in shard.stored(version)[1].parts.values():
        _ = part.stored.roster, part.stored.embeddings


def _turns(shard: Shard, version: int) -> list[_Turn]:
    return list(_blocks(shard, version))


def _block_at(shard: Shard, version: int, turn: _Turn) -> Embeddings | None:
    block = _blocks(shard, version).get(turn)
    return _embeddings(shard, version, block) if block else None


def _compare(
    shard: Shard,
    version: int,
    number: int,
    left: Embeddings,
    turn: _Turn,
    sample: Array,
    floor: float,
) -> Compared | None:
    """`left` against the shard's block of that `number`, unless that block's turn came earlier."""
    for own, block in _blocks(shard, version).items():
        if own[0] == number and own >= turn:
            right = None if own == turn else _embeddings(shard, version, block)
            scorer = gallery_scorer(shard.stored(version)[0], sample)
            return compare_blocks(scorer, left, right, floor)
    return None


def _blocks(shard: Shard, version: int) -> dict[_Turn, list[Selection]]:
    parts = shard.stored(version)[1].parts.values()
    grouped = blocks((part.info, part.live) for part in parts)
    return {(number, block[0][0].id): block for number, block in enumerate(grouped)}


def _embeddings(shard: Shard, version: int, block: Sequence[Selection]) -> Embeddings:
    parts = shard.stored(version)[1].parts
    stored = ((parts[info.id].stored, positions) for info, positions in block)
    return Embeddings.joined(Embeddings.of(each.roster, each.embeddings, at) for each, at in stored)
