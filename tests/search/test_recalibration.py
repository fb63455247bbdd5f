"""`calibrate`, on synthetic people."""

from dataclasses import asdict, replace

import numpy as np
import pytest

import morf_dist
from morf_dist.calibration.normalisation import Calibration
from morf_dist.calibration.scoring import comparisons
from morf_dist.core.errors import MorfError, UsageError
from morf_dist.core.model import default_model
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.sources import Entry
from morf_dist.matching.recogniser import Recogniser
from morf_dist.search import recalibration
from morf_dist.search.recalibration import calibrate
from tests.search.kit import enrol, photo, probes, searcher


@pytest.fixture(scope="module")
def labelled():
    return [photo(person, (25, 10)) for person in range(24)]


def settings(gallery):
    return Gallery.open(gallery).snapshot().settings


def test_a_fit_is_reported_stored_and_reset(gallery, labelled):
    pool, some = searcher(gallery), probes([40, 500])
    before, done = list(pool.identify(some)), calibrate(pool, labelled)
    assert (done.probes, done.named_before, done.named_after) == (24, 1, 1)
    assert done.strangers_named_after < 0.1
    after = list(pool.identify(some))
    assert [result.subject for result in after] == ["p40", None] and after != before
    morf_dist.calibrate(gallery, reset=True)
    assert not settings(gallery) and list(pool.identify(some)) == before


@pytest.mark.parametrize(
    ("relabel", "message"),
    [(str.upper, "only in case"), ("{}_".format, "punctuation"), ("id-{}".format, "don't fit")],
)
def test_wrong_labels_are_refused(gallery, labelled, relabel, message):
    with pytest.raises(UsageError, match=message):
        calibrate(searcher(gallery), [replace(e, subject=relabel(e.subject)) for e in labelled])
    assert not settings(gallery)


def test_a_lone_wrong_label_is_rejected(gallery, labelled):
    done = calibrate(searcher(gallery), [*labelled, photo(50, name="p51")])
    assert [reject.reason for reject in done.rejects] == ["it is labelled 'p51', but shows 'p50'"]
    assert done.probes == 24


@pytest.mark.parametrize("shift", [30, -30])
def test_a_fit_that_is_worse_either_way_is_refused(gallery, labelled, monkeypatch, shift):
    def spoiled(rows, fit=recalibration.fit_calibration):
        return replace(fit(rows), tails=np.add(fit(rows).tails, (shift, 0)))

    monkeypatch.setattr(recalibration, "fit_calibration", spoiled)
    with pytest.raises(MorfError, match=r"worse.*now names 24 of 24"):
        calibrate(searcher(gallery), labelled)
    assert not settings(gallery)


def test_it_takes_probes_or_reset(gallery, labelled):
    for arguments in {}, {"probes": labelled, "reset": True}:
        with pytest.raises(UsageError, match="either"):
            morf_dist.calibrate(gallery, **arguments)


def test_a_calibration_of_the_first_release_is_applied_as_it_was(tmp_path):
    enrol([1], tmp_path)
    stored = Calibration.of(default_model().part("calibration-fused"))
    setting = {name: array.tolist() for name, array in asdict(stored).items()}
    Gallery.open(tmp_path).store_setting("calibration-fused", setting)
    pool = searcher(tmp_path)
    [face], [result] = pool.describe(probes([2])), pool.identify(probes([2]))
    matcher = Recogniser(pool.gallery.recipe, pool.gallery.model)
    template = matcher.matcher.template(matcher.augmented(pool.gallery.person("p1")))
    matcher.matcher.quick = True
    row = comparisons(matcher.matcher, face.query, matcher.matcher.evidence(face.query, [template]))
    assert result.score == pytest.approx(stored.scale(row)(row.evidence)[0], abs=1e-4)


def test_calibrating_lets_a_plain_matcher_name_people_in_a_tiny_gallery(tmp_path):
    enrol([1, 2], tmp_path, matcher="correlation", relight="none")
    pool = searcher(tmp_path)
    assert next(pool.identify([photo(1)])).subject is None
    done = calibrate(pool, [*map(photo, range(100, 400)), Entry("junk", "p9", data=b"junk")])
    assert (done.probes, done.comparisons, len(done.rejects)) == (300, 600, 1)
    assert [r.subject for r in pool.identify([photo(1), photo(999)], fpir=0.05)] == ["p1", None]
