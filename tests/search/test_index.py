"""The scan, on a stored gallery of random codes."""

from dataclasses import replace

import numpy as np
import pytest

from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.person import Fit, Origin, Person, Photo
from morf_dist.gallery.errors import Damaged
from morf_dist.gallery.folder import Folder
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.segment import SegmentFiles, write_segment
from morf_dist.search.contents import LoadedSegment, StoredSegment
from morf_dist.search.index.protocol import Nomination, merged
from morf_dist.search.index.scan import PEOPLE_PER_RUN, ExactScan
from tests.search.kit import enrol

FIELDS = [(0, 8), (-16, -8), (-8, None)]
PEOPLE_PER_SEGMENT = PEOPLE_PER_RUN // 2 + 10


def person(number):
    random, fits = np.random.default_rng(number), 1 + number % 3
    crop = np.full((HEIGHT, WIDTH), number % 256, np.uint8)
    photo = Photo(Origin("", ""), crop, np.empty(0, np.float32), 1.0)
    codes = random.integers(256, size=(fits, 24), dtype=np.uint8)
    return Person(str(number), (photo,), (Fit(0, np.zeros(1)),) * fits, codes)


def stored(folder, at):
    people = [person(at * PEOPLE_PER_SEGMENT + n) for n in range(PEOPLE_PER_SEGMENT)]
    return write_segment(folder, f"segment-{at}", people, 0, [])


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    enrol([1], path := tmp_path_factory.mktemp("gallery"))
    gallery = Gallery.open(path)
    segments = [StoredSegment(gallery, stored(gallery.segments, at)) for at in range(5)]
    return [LoadedSegment(each.info, each, each.fit_rows()) for each in segments]


def lookups():
    """In whole numbers up to 63, which the scan takes as they are."""
    random = np.random.default_rng(0)
    chosen = [FIELDS[::2], FIELDS[:1], FIELDS[:2], FIELDS[2:], FIELDS[::2]]
    return [{f: np.r_[63, random.integers(-63, 64, 7)] / 2 for f in fields} for fields in chosen]


def plainly(parts, lookup):
    nominees = []
    for part in parts:
        for at in part.live:
            codes = part.stored.whole.person(at).codes.view(np.int8)
            sums = sum(codes[:, slice(*field)] @ weights for field, weights in lookup.items())
            nominees.append((-sums.max(), part.stored.roster.names[at], part.info.id, at))
    return sorted(nominees)


def assert_right(index, parts):
    for lookup, found in zip(lookups(), index.nominate(lookups(), [0] * 5, 20), strict=True):
        assert merged([found])[:20] == plainly(parts, lookup)[:20]


def test_a_scan_finds_the_best_sums(parts):
    assert_right(ExactScan(parts, FIELDS, None), parts)


def test_a_later_index_shares_unchanged_runs_and_drops_the_retired(parts):
    earlier = ExactScan(parts[:4], FIELDS, None)
    retired = tuple(range(1, PEOPLE_PER_SEGMENT, 2))
    info = replace(parts[0].info, retired=retired)
    later = [LoadedSegment(info, parts[0].stored, parts[0].fits), *parts[1:]]
    index = ExactScan(later, FIELDS, earlier)
    assert [run in index._runs for run in earlier._runs] == [False, True]
    assert_right(index, later)


@pytest.mark.parametrize("shards", [1, 2, 5])
@pytest.mark.parametrize(
    "rough, kept",
    [
        ([9, 8, 7, 7, 7, 7, 1], "ab"),
        ([9, 8, 7, 6, 5], "abc"),
        ([9, 8, 7], "abc"),
        ([5] * 4, "abcd"),
    ],
)
def test_rough_scores_are_cut_alike_however_they_are_divided(rough, kept, shards):
    found = [
        ((-at, name, "", at), s) for at, (name, s) in enumerate(zip("abcdefg", rough, strict=False))
    ]
    own = [found[at::shards][:4] for at in range(shards)]
    nominations = [Nomination([n for n, _ in each], [s for _, s in each], 4) for each in own]
    assert [nominee[1] for nominee in merged(nominations)] == list(kept[::-1])


def test_mapped_crops_are_checked_and_outlive_their_files(tmp_path):
    folder = Folder(str(tmp_path))
    info = stored(folder, 0)
    segment, file = SegmentFiles(folder, info).segment(), tmp_path / info.id / "crops/c.0.0.0"
    size = file.stat().st_size
    file.unlink()
    assert (segment.person(300).photos[0].crop == 300 % 256).all()
    file.write_bytes(bytes(size))
    with pytest.raises(Damaged, match="crops"):
        SegmentFiles(folder, info).segment()
