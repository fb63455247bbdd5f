"""Attributes that come from a table."""

import pytest

from morf_dist.core.errors import UsageError
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.purge import needs_purge
from tests.gallery.kit import Meanwhile, contents, enrol, expected, holds, table


@pytest.fixture
def store(tmp_path):
    return tmp_path / "gallery"


@pytest.fixture
def run(tmp_path, store):
    def run(*rows, **options):
        return enrol(table(tmp_path, *rows), store, attributes=["Staff No"], **options)

    return run


def numbers(store):
    gallery = Gallery.open(store)
    return {name: gallery.person(name).attributes.get("Staff No") for name in gallery.names()}


def test_only_the_chosen_columns_are_stored_and_a_rerun_does_nothing(run, store):
    rows = ("ann", 1, "007"), ("ann", 2, ""), ("bob", 3, "")
    assert not run(*rows).rejects
    assert numbers(store) == {"ann": "007", "bob": None}
    assert not holds(store, "confidential")
    idle = Meanwhile(None)
    assert (run(*rows, executor=idle).unchanged, idle.tasks) == (3, [])


def test_rows_of_one_name_that_disagree_are_all_rejected(run, store):
    done = run(("ann", 1, "007"), ("ann", 2, "008"), ("ann", 3, ""), ("bob", 4, "009"))
    assert len(done.rejects) == 3
    assert all("disagree on Staff No, with '007' and '008'" in r.reason for r in done.rejects)
    assert contents(store) == expected(bob=[4])


@pytest.mark.parametrize("beside", [[], [("ann", 1, "007")], [("ann", 1, "")]])
def test_a_later_namesake_is_rejected(run, store, beside):
    run(("ann", 1, "007"))
    [reject] = run(*beside, ("ann", 2, "008")).rejects
    assert "Staff No is '007', and the row says '008'" in reject.reason
    assert (contents(store), numbers(store)) == (expected(ann=[1]), {"ann": "007"})


def test_a_known_photo_s_row_updates_a_value_and_no_byte_of_the_old_one_stays(run, store):
    others = [(f"other {seed}", seed, "") for seed in range(10, 20)]
    run(("ann", 1, "first-value"), *others)
    run(("ann", 2, ""))  # This leaves a retired row.
    done = run(("ann", 1, "second-value"), ("ann", 3, "second-value"), *others)
    assert (done.updated, done.added, done.rejects) == (1, 1, [])
    assert numbers(store)["ann"] == "second-value"
    assert not holds(store, "first-value")
    assert not needs_purge(Gallery.open(store))


def test_a_value_past_the_limit_is_rejected_and_a_missing_column_refused(run, tmp_path, store):
    [reject] = run(("ann", 1, "7" * 1025), ("bob", 2, "8")).rejects
    assert reject.reason == "the attribute 'Staff No' is longer than 1,024 characters"
    with pytest.raises(UsageError, match=r"no column 'grade' .* it has staff_no, note"):
        enrol(table(tmp_path, ("cy", 3, "9")), store, attributes=["grade"])
