import morf_dist
from tests.gallery.kit import enrol, uploads


def test_a_run_says_whom_it_brought_back(tmp_path):
    gallery = str(tmp_path)
    enrol(uploads(ann=1, bob=2, cy=3, di=4), gallery)
    morf_dist.remove(gallery, ["ann", "bob", "cy"])
    assert enrol(uploads(ann=1, eve=5), gallery).restored == []

    # Ann has a new photo, Bob's photo has a new name, and Cy is not in the source.
    source = uploads(ann=6, robert=2, di=7, fay=8)
    assert sorted(enrol(source, gallery, restore=True).restored) == ["ann", "robert"]
    assert enrol([*source, *uploads(ann=9)], gallery, restore=True).restored == []
