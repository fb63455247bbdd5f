"""Nobody's photos or names cost anyone else, and any network works at once. Faces are synthetic."""

from dataclasses import replace

import numpy as np
import pytest

import morf_dist
from morf_dist.matching.block_features import ShiftedBlocks
from morf_dist.matching.blocks import MOST_QUICK_PHOTOS
from tests.search.kit import PEOPLE, enrol, person_of, photo, probes, searcher, store


@pytest.mark.parametrize(("others", "names"), [(0, 3), (10, 8), (PEOPLE, 12), (PEOPLE, 150)])
def test_a_person_under_several_names_is_still_named(gallery, tmp_path, others, names):
    if others < PEOPLE:
        enrol([700, *range(others)], gallery := tmp_path / "small")
    variants = [person_of(gallery, "", [photo(700, (turn, 0))]) for turn in (-8, 0, 8)]
    store(gallery, [replace(variants[n % 3], name=f"alias {n}") for n in range(names)])
    pool, lights = searcher(gallery), [(20, 10), (-60, 0)]
    for result in pool.identify(photo(700, light) for light in lights):
        assert result.subject and result.subject.startswith(("alias", "p700"))
        assert pool.verify("alias 1", photo(700, lights[0])).subject
    assert [r.subject for r in pool.identify(probes(range(min(others, 4))))] == [
        f"p{person}" for person in range(min(others, 4))
    ]


def test_many_photos_of_one_person_cost_the_others_nothing(tmp_path, monkeypatch):
    enrol(range(12), tmp_path)
    some = probes(range(8))
    before = list(searcher(tmp_path).identify(some))
    one = person_of(tmp_path, "many", [photo(700)])
    store(tmp_path, [replace(one, photos=one.photos * 400)])
    compared, correlate = [], ShiftedBlocks.correlate
    monkeypatch.setattr(
        ShiftedBlocks, "correlate", lambda s, b: compared.append(b.shape[1]) or correlate(s, b)
    )
    *after, own = searcher(tmp_path).identify([*some, photo(700, (30, 0))])
    assert [result.subject for result in after] == [probe.subject for probe in some]
    assert np.mean([r.score for r in after]) > np.mean([r.score for r in before]) - 0.1
    assert after[0].threshold == pytest.approx(before[0].threshold, abs=0.05)
    assert own.subject == "many" and own.threshold == pytest.approx(after[0].threshold + 2.6, 0.01)
    assert max(compared) <= 2 * (12 + MOST_QUICK_PHOTOS)


@pytest.mark.parametrize("people", [1, 2, 5])
@pytest.mark.parametrize("matcher", ["fused", "onnx"])
def test_an_unknown_network_names_people_from_one_up(tmp_path, real_networks, people, matcher):
    network = {"network": real_networks / "mobilefacenet.onnx", "pixels": "imagenet"}
    enrol(range(people), tmp_path, matcher=matcher, **network)
    results = morf_dist.identify(tmp_path, [photo(0, (20, 10)), *probes(range(500, 520))])
    assert results[0].subject == "p0"
    assert sum(result.subject is not None for result in results[1:]) <= 1


def test_a_score_does_not_depend_on_top_k(stored):
    pool, some = searcher(stored), probes([5, 500, 501, 502])
    short, long = (list(pool.identify(some, top_k=count)) for count in (1, PEOPLE))
    for few, many in zip(short, long, strict=True):
        assert few.candidates[0] in many.candidates


def test_a_name_comes_with_its_attributes(gallery):
    store(gallery, [replace(person_of(gallery, "ann", [photo(700)]), attributes={"desk": "4"})])
    pool, own = searcher(gallery), photo(700, (20, 0))
    results = pool.identify([own, photo(3), photo(999)])
    assert [result.attributes for result in results] == [{"desk": "4"}, None, None]
    assert pool.verify("ann", own).attributes == {"desk": "4"}
    assert pool.verify("ann", photo(3)).attributes is None
