import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from morf_dist.evaluation.metrics import curves, rates
from morf_dist.evaluation.trials import TRIALS


def trials_of(scores, truths, rejected=(), listed=None):
    """From a matrix of probes by people. A truth beyond its columns is a stranger."""
    rows, people = [], scores.shape[1]
    for at, (row, truth) in enumerate(zip(scores, truths, strict=True)):
        order = [] if at in rejected else np.argsort(-row).tolist()[:listed]
        others = [row[person] for person in order if person != truth]
        rows.append(
            {
                "truth": str(truth),
                "mated": truth < people,
                "enrolled": truth < people,
                "rank": order.index(truth) + 1 if truth in order else None,
                "score": row.max() if order else None,
                "true_score": row[truth] if truth in order else None,
                "impostor_scores": others,
                "impostors": people - (truth < people) if order else 0,
                "subject": str(order[0]) if order and row.max() > 2.5 else None,
                "stranger_subject": "somebody" if max(others, default=0) > 2.5 else None,
                "stranger_score": max(others, default=None),
                "error": None if order else "no face found",
            }
        )
    extra = {"mated": pa.bool_(), "enrolled": pa.bool_(), "impostors": pa.int64()}
    return pa.Table.from_pylist(rows, pa.unify_schemas([TRIALS, pa.schema(extra)]))


def random_scores(seed, people=10, each=30, strangers=2):
    truths = np.repeat(np.arange(people + strangers), each)
    noise = np.random.default_rng(seed).standard_normal((len(truths), people))
    return noise + 3 * (truths[:, None] == np.arange(people)), truths


def overall(trials):
    return rates(trials, {"all": np.arange(len(trials))})["all"]


@given(st.integers(0, 1000))
def test_curves_agree_with_counting(seed):
    scores, truths = random_scores(seed, each=10)
    own = truths[:, None] == np.arange(10)
    genuine, impostors, found = scores[own], scores[~own], curves(trials_of(scores, truths))
    ranks = (scores[:100] >= genuine[:, None]).sum(axis=1)
    assert found["cmc"].y == pytest.approx([(ranks <= rank).mean() for rank in range(1, 11)])
    allowed = (impostors[:, None] < impostors).mean(axis=1)
    assert len(found["roc"].x) > 100
    for far, frr in zip(*found["roc"], strict=True):
        assert frr == pytest.approx((genuine <= impostors[allowed <= far + 1e-9].min()).mean())


@pytest.mark.parametrize("seed", range(3))
def test_rates_agree_with_counting_and_a_rejected_probe_is_an_error(seed):
    scores, truths = random_scores(seed)
    trials = trials_of(scores, truths, rejected=range(7))
    scores[:7] = -np.inf
    right = ((scores.argmax(axis=1) == truths) & (np.arange(360) >= 7))[:300]
    left_out = np.where(truths[:, None] == np.arange(10), -np.inf, scores).max(axis=1)
    threshold = min(t for t in left_out if (left_out > t).mean() <= 0.01)
    open_set = right & (scores.max(axis=1) > threshold)[:300]

    rows = np.arange(360)
    found = rates(trials, {"even": rows[::2], "all": rows, "strangers": rows[300:]})
    assert found["all"].named.value == pytest.approx(
        (right & (scores.max(axis=1) > 2.5)[:300]).mean()
    )
    assert found["even"].strangers_named.value == pytest.approx((left_out[8::2] > 2.5).mean())
    strangers = found["strangers"]
    assert (strangers.people, strangers.probes, strangers.strangers) == (2, 0, 60)
    assert strangers.rank1 is strangers.open_set is strangers.named is None
    assert strangers.strangers_named.value == pytest.approx((left_out[300:] > 2.5).mean())
    assert (found["all"].probes, found["all"].rejected) == (300, 7)
    assert found["all"].errors == (~right).sum()
    assert found["all"].open_set.value == pytest.approx(open_set.mean())
    assert found["even"].rank1.value == pytest.approx(right[::2].mean())
    assert found["even"].open_set.value == pytest.approx(open_set[::2].mean())
    assert dict(zip(*curves(trials)["open-set"], strict=True))[0.01] == pytest.approx(
        open_set.mean()
    )


def test_intervals_resample_people_and_not_probes():
    truths = np.repeat(np.arange(10), 50)

    def with_errors(wrong):
        return overall(trials_of(np.eye(10)[(truths + wrong) % 10], truths))

    spread, of_two = with_errors(np.arange(500) % 5 == 0), with_errors(truths < 2)
    assert spread.rank1.value == of_two.rank1.value == pytest.approx(0.8)
    assert spread.rank1[1:] == pytest.approx(binomtest(400, 500).proportion_ci())
    # The count of bad people in a resample is binomial (10, 0.2).
    assert 0.5 <= of_two.rank1.low <= 0.6
    assert of_two.rank1.high == 1


def test_an_interval_has_width_although_no_error_was_seen():
    found = overall(trials_of(3 * np.eye(20), np.arange(20)))
    least = 0.025 ** (1 / 20)
    for rate in found.rank1, found.open_set, found.named:
        assert rate == pytest.approx((1, least, 1))
    assert found.strangers_named == pytest.approx((0, 0, 1 - least))


def test_curves_end_where_the_candidates_do():
    found = curves(trials_of(*random_scores(0), listed=3))
    assert found["cmc"].x.tolist() == [1, 2, 3]
    assert 0.2 < found["roc"].x.max() < 0.3
