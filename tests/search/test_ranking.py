import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from morf_dist.search.holdings import Member
from morf_dist.search.ranking import LONGEST_SHORTLIST, Hit, best, contenders, shortlist


def hits_of(scores):
    return [Hit(float(score), Member(f"{at:04}", None, 1)) for at, score in enumerate(scores)]


@given(
    seed=st.integers(0, 1000),
    people=st.integers(1, 3 * LONGEST_SHORTLIST),
    shards=st.integers(1, 5),
    count=st.integers(1, 12),
    doubt=st.sampled_from([0, 0.5, 10]),
    leave_out_best=st.booleans(),
)
def test_the_shortlist_does_not_depend_on_the_shards(
    seed, people, shards, count, doubt, leave_out_best
):
    scores = np.random.default_rng(seed).standard_normal(people, np.float32).round(1)
    hits = hits_of(scores)
    left_out = best(hits, 1) if leave_out_best else []
    offered = [
        hits[shard::shards][column]
        for shard in range(min(shards, people))
        for pieces in [np.array_split(scores[None, shard::shards], 1 + seed % 7, axis=1)]
        for column, _ in contenders(pieces, count, np.array([doubt]))[0]
    ]
    merged, whole = ([hit for hit in each if hit not in left_out] for each in (offered, hits))
    assert shortlist(merged, count, doubt) == shortlist(whole, count, doubt)


def test_a_clear_winner_keeps_the_shortlist_short():
    assert len(shortlist(hits_of([9, *[1] * 500]), 3, doubt=2)) == 3
    assert len(shortlist(hits_of([2, *[1] * 500]), 3, doubt=2)) == LONGEST_SHORTLIST


def test_ties_go_by_name():
    assert [hit.member.name for hit in best(hits_of([1, 2, 2])[::-1], 2)] == ["0001", "0002"]
