import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from morf_dist.search.contents import Member
from morf_dist.search.ranking import LONGEST_SHORTLIST, Hit, best, contenders, decided, shortlist


def leads_of(estimates, people=None):
    people = range(len(estimates)) if people is None else people
    return [(-int(e), f"{at:04}", "", 0) for e, at in zip(estimates, people, strict=True)]


@given(
    seed=st.integers(0, 1000),
    people=st.integers(1, 6 * LONGEST_SHORTLIST),
    fits=st.integers(1, 3),
    shards=st.integers(1, 5),
    count=st.integers(1, 12),
    margin=st.sampled_from([0, 5, 100]),
    leave_out_best=st.booleans(),
)
def test_the_shortlist_does_not_depend_on_the_shards(
    seed, people, fits, shards, count, margin, leave_out_best
):
    estimates = np.random.default_rng(seed).normal(0, 10, (2, people, fits)).astype(np.int32)
    offered = [], []
    for own in np.array_split(np.arange(people), min(shards, people)):
        runs = np.array_split(own, min(1 + seed % 7, len(own)))
        pieces = [(estimates[:, run].reshape(2, -1), run.repeat(fits)) for run in runs]
        for query, (kept, values) in enumerate(contenders(pieces, count, np.full(2, margin))):
            offered[query].extend(leads_of(values, kept))
    for nominees, table in zip(offered, estimates, strict=True):
        everybody = leads_of(table.max(axis=1))
        left_out = min(everybody) if leave_out_best else None
        merged, whole = (
            [nominee for nominee in each if nominee != left_out] for each in (nominees, everybody)
        )
        assert shortlist(merged, count, margin) == shortlist(whole, count, margin)


def test_a_clear_winner_keeps_the_shortlist_short():
    assert len(shortlist(leads_of([9, *[1] * 500]), 3, margin=2)) == 3
    assert len(shortlist(leads_of([2, *[1] * 500]), 3, margin=2)) == LONGEST_SHORTLIST


def hits(**scores):
    return [Hit(score, Member(name, ("", 0), 1), 0) for name, score in scores.items()]


def test_only_a_wide_lead_or_a_very_high_score_decides():
    assert decided(hits(a=3, b=7, c=1), people=10**6)
    assert not decided(hits(a=6.5, b=7, c=1), people=10**6)
    assert decided(hits(a=6.5, b=7, c=1), people=100)
    assert not decided(hits(b=7), people=100)


def test_ties_go_by_name():
    assert [hit.name for hit in best(hits(c=2, b=2, a=1), 2)] == ["b", "c"]
