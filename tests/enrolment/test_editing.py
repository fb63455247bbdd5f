"""Renames, merges, removed photos and edited attributes, with reruns, races and kills."""

import itertools
import shutil
from contextlib import nullcontext

import pytest

import morf_dist
from morf_dist.core.errors import UsageError
from morf_dist.core.model import Model
from morf_dist.enrolment.editing import Editor
from morf_dist.enrolment.rebuild import rebuild
from morf_dist.execution.in_process import InProcess
from morf_dist.gallery.drafts import Writer
from morf_dist.gallery.errors import Conflict, UnknownPerson, UnknownPhoto
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.health import check
from tests.gallery.crashes import edit_at, killed_at, optimize_at, remove_at
from tests.gallery.kit import (
    SETTINGS,
    Meanwhile,
    contents,
    enrol,
    expected,
    files,
    holds,
    id_of,
    put,
    table,
    traces,
    uploads,
)
from tests.gallery.stored_gallery import ARCHIVES

ROWS = ("Annabel", 1, "no-111"), ("Annabel", 2, ""), ("Bertrand", 3, "no-222"), ("Cornelia", 4, "")


@pytest.fixture
def store(tmp_path):
    return tmp_path / "gallery"


@pytest.fixture
def run(tmp_path, store):
    """Enrols a table. Before the test it has done so twice, which leaves Annabel a retired row."""

    def run(*rows, into=store, **options):
        return enrol(table(tmp_path, *(rows or ROWS)), into, attributes=["staff no"], **options)

    enrol(table(tmp_path, *ROWS[:1], *ROWS[2:]), store, attributes=["staff no"])
    run()
    assert any(info.retired for info in Gallery.open(store).snapshot().segments.values())
    return run


def attributes(store, name):
    return morf_dist.show(store, name).attributes


def left_of(store, seed):
    return traces(files(store).values(), "nobody's name", seed)


def is_idle(run, **options):
    executor = Meanwhile(None)
    executor.actions.clear()
    return not run(executor=executor, **options).rejects and not executor.tasks


def test_a_rename_holds_and_new_photos_in_the_old_folder_follow_it(run, store):
    morf_dist.rename(store, "Annabel", "Anne")
    assert is_idle(run)
    assert run(*ROWS, ("Annabel", 5, "")).added == 1
    assert contents(store) == expected(Anne=[1, 2, 5], Bertrand=[3], Cornelia=[4])
    assert attributes(store, "Anne") == {"staff no": "no-111"}
    with pytest.raises(UnknownPerson, match="they are now 'Anne'"):
        morf_dist.show(store, "Annabel")


def test_a_former_name_is_free_for_somebody_else_who_outlives_the_first(run, store):
    morf_dist.rename(store, "Annabel", "Anne")
    assert enrol(uploads(Annabel=6), store).new_people == 1
    assert is_idle(run)
    morf_dist.remove(store, "Anne")
    assert not left_of(store, 1)
    assert enrol(uploads(Annabel=7), store).added == 1
    assert contents(store)["Annabel"] == expected(a=[6, 7])["a"]


def test_removal_reaches_former_names_and_attributes(run, store):
    morf_dist.rename(store, "Annabel", "Anne")
    assert morf_dist.remove(store, "Annabel").unknown == ("Annabel",)
    morf_dist.remove(store, "Anne")
    assert not any(holds(store, text) for text in ("Annabel", "Anne", "no-111"))
    assert len(run(*ROWS, ("Annabel", 5, "")).rejects) == 3


def test_removal_tells_of_a_former_name_that_the_model_has(store):
    enrol(uploads(ann=1), store, model=Model({}, ("ann",)))
    morf_dist.rename(store, "ann", "Anne")
    assert morf_dist.remove(store, "Anne").in_model == ("ann",)


def test_a_taken_name_needs_merge_and_then_its_attributes_win(run, store):
    with pytest.raises(Conflict, match="'Bertrand' is taken"):
        morf_dist.rename(store, "Annabel", "Bertrand")
    merged = morf_dist.rename(store, "Annabel", "Bertrand", merge=True)
    assert merged.attributes == {"staff no": "no-222"}
    assert is_idle(run)
    assert contents(store) == expected(Bertrand=[1, 2, 3], Cornelia=[4])
    assert not holds(store, "no-111")


def test_a_misfiled_photo_is_erased_stays_out_and_enrols_under_the_right_name(run, store):
    assert morf_dist.remove(store, "Annabel", photo=id_of(1)).photos == (id_of(1),)
    assert not left_of(store, 1)
    morf_dist.rename(store, "Annabel", "Anne")
    [reject] = run().rejects
    assert "removed from this person" in reject.reason
    assert enrol(uploads(Cornelia=1), store).added == 1
    assert len(run().rejects) == 1
    assert contents(store) == expected(Anne=[2], Bertrand=[3], Cornelia=[1, 4])
    assert not check(Gallery.open(store)).problems


def test_restore_brings_back_a_photo_and_a_value(run, store):
    morf_dist.remove(store, "Annabel", photo=id_of(2))
    morf_dist.edit(store, "Bertrand", {"staff no": 9})
    assert run(restore=True).restored == ["Annabel"]
    assert attributes(store, "Bertrand") == {"staff no": "no-222"}
    assert is_idle(run)


def test_a_photo_that_cannot_be_spared_stays(run, store, tmp_path):
    with pytest.raises(Conflict, match="only photo of 'Bertrand'"):
        morf_dist.remove(store, "Bertrand", photo=id_of(3))
    with pytest.raises(UnknownPhoto):
        morf_dist.remove(store, "Bertrand", photo=id_of(1))
    with pytest.raises(UsageError, match="12 hexadecimal"):
        morf_dist.remove(store, "Bertrand", photo="")
    source = put(tmp_path / "lit", {f"ann/{seed}.pgm": seed for seed in range(4)})
    enrol(source, cones := tmp_path / "cones", relight="tests.gallery.kit:NeedsThree")
    morf_dist.remove(cones, "ann", photo=id_of(3))
    with pytest.raises(Conflict, match="cannot do without it: three photos are needed"):
        morf_dist.remove(cones, "ann", photo=id_of(2))
    assert contents(cones) == expected(ann=[0, 1, 2])


def test_an_edit_outlasts_the_table_s_old_value_but_not_a_new_one(run, store):
    morf_dist.edit(store, "Annabel", {"staff no": "no-333", "grade": 7})
    morf_dist.edit(store, "Bertrand", unset="staff no")
    assert is_idle(run)
    assert not (holds(store, "no-111") or holds(store, "no-222"))
    assert run(("Annabel", 1, "no-444")).updated == 1
    assert attributes(store, "Annabel") == {"staff no": "no-444", "grade": "7"}
    assert attributes(store, "Bertrand") == {}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"unset": "grade"}, "no attribute 'grade'; they have staff no"),
        ({"attributes": {"a": "line\nbreak"}}, "line break"),
        ({"attributes": {"a=b": "c"}}, "hold '='"),
        ({"attributes": {"a": ""}}, "unset it"),
        ({"attributes": {"a": None}}, "text or a whole number"),
        ({"attributes": {f"key {n}": n for n in range(32)}}, "more than 32"),
    ],
)
def test_a_bad_edit_is_refused(run, store, change, cause):
    with pytest.raises(UsageError, match=cause):
        morf_dist.edit(store, "Annabel", **change)


def test_an_enrolment_follows_a_merge_that_overtakes_it(run, store):
    overtaken = Meanwhile(lambda: morf_dist.rename(store, "Annabel", "Bertrand", merge=True))
    done = enrol(uploads(Annabel=5, Bertrand=6), store, overtaken)
    assert (done.added, done.new_people) == (2, 0)
    assert contents(store) == expected(Bertrand=[1, 2, 3, 5, 6], Cornelia=[4])


def test_an_enrolment_s_draft_keeps_nothing_that_an_edit_erases(run, store):
    def edit():
        morf_dist.edit(store, "Annabel", unset="staff no")
        assert not holds(store, "no-111")
        morf_dist.remove(store, "Annabel", photo=id_of(1))

    enrol(uploads(Annabel=5), store, Meanwhile(edit))
    assert contents(store)["Annabel"] == expected(a=[2, 5])["a"]
    assert not (holds(store, "no-111") or left_of(store, 1))


@pytest.mark.parametrize("removal", [False, True])
def test_an_edit_that_is_overtaken_starts_again(run, store, monkeypatch, removal):
    def write(*args):
        monkeypatch.undo()
        draft = Writer.write(*args)
        remove_at(store, "Annabel") if removal else enrol(uploads(Annabel=5), store)
        return draft

    monkeypatch.setattr(Writer, "write", write)
    with pytest.raises(UnknownPerson) if removal else nullcontext():
        Editor(Gallery.open(store)).rename({"Annabel": "Anne"})
    assert contents(store).get("Anne") == (None if removal else expected(a=[1, 2, 5])["a"])
    assert check(Gallery.open(store)).leftovers == 0


def test_a_killed_edit_is_whole_or_absent_and_says_if_bytes_remain(run, store, tmp_path):
    unfinished = 0
    for step in itertools.count(0, 17):
        copy = shutil.copytree(store, tmp_path / f"copy {step}")
        if not killed_at(step, edit_at, copy, "replace_attributes", "Annabel", {}):
            break
        if not attributes(copy, "Annabel") and holds(copy, "no-111"):
            assert check(Gallery.open(copy)).unfinished_erasure
            optimize_at(copy)
            assert not holds(copy, "no-111")
            unfinished += 1
        assert contents(copy) == contents(store)
    assert unfinished


def test_format_1_shows_people_and_loses_a_photo_but_asks_for_a_rebuild(store, tmp_path):
    shutil.unpack_archive(ARCHIVES[1], store)
    first, second = morf_dist.show(store, "Zoë").photos
    morf_dist.remove(store, "Zoë", photo=first.id)
    assert morf_dist.show(store, "Zoë").photos == (second,)
    for people in store.glob("segments/*/people/zarr.json"):
        assert not any(key in people.read_text() for key in ("qualities", "former", "superseded"))
    for attempt in (
        lambda: morf_dist.rename(store, "Zoë", "Zoe"),
        lambda: morf_dist.edit(store, "Zoë", {"a": "b"}),
        lambda: morf_dist.enroll(table(tmp_path, *ROWS), store, attributes="note"),
    ):
        with pytest.raises(UsageError, match="morf rebuild"):
            attempt()


@pytest.fixture
def new(run, tmp_path, store):
    rebuilt(store, tmp_path / "new")
    return tmp_path / "new"


def rebuilt(old, new):
    here = lambda _: nullcontext(InProcess())  # noqa: E731
    return rebuild(Gallery.open(old), new, connect=here, settings=SETTINGS, model=Model())


def swap(store):
    for old, new in ("Annabel", "spare"), ("Bertrand", "Annabel"), ("spare", "Bertrand"):
        morf_dist.rename(store, old, new)


def move_a_photo(store):
    morf_dist.remove(store, "Annabel", photo=id_of(1))
    enrol(uploads(Cornelia=1), store)


def replace_the_only_photo(store):
    enrol(uploads(Bertrand=5), store)
    morf_dist.remove(store, "Bertrand", photo=id_of(3))


def take_a_removed_name(store):
    morf_dist.remove(store, "Bertrand")
    morf_dist.rename(store, "Cornelia", "Bertrand")


def remove_the_next_bearer_of_a_name(store):
    morf_dist.rename(store, "Annabel", "Anne")
    enrol(uploads(Annabel=5), store)
    morf_dist.remove(store, "Annabel")


def merge_and_rename(store):
    morf_dist.rename(store, "Annabel", "Bertrand", merge=True)
    morf_dist.rename(store, "Bertrand", "Bert")


def edit_attributes(store):
    morf_dist.edit(store, "Annabel", {"staff no": "no-333"})
    morf_dist.edit(store, "Bertrand", {"grade": 1}, unset="staff no")


@pytest.mark.parametrize(
    "change",
    [
        *(swap, move_a_photo, replace_the_only_photo, take_a_removed_name),
        *(remove_the_next_bearer_of_a_name, merge_and_rename, edit_attributes),
    ],
)
def test_a_rebuild_carries_an_edit_and_its_rerun_catches_up(run, store, new, tmp_path, change):
    change(store)
    for copy in new, tmp_path / "afresh":
        assert not rebuilt(store, copy).rejects
        version = Gallery.open(copy).snapshot().version
        assert not rebuilt(store, copy).rejects
        assert Gallery.open(copy).snapshot().version == version
        run(into=copy)
        assert contents(copy) == contents(store)
        for name in contents(store):
            assert attributes(copy, name) == attributes(store, name)
        for value in "no-111", "no-222":
            assert holds(copy, value) == holds(store, value)
        assert bool(left_of(copy, 3)) == bool(left_of(store, 3))


def test_a_rebuild_s_rerun_undoes_no_edit_of_the_new_gallery(store, new):
    morf_dist.rename(new, "Cornelia", "Nel")
    edit_attributes(new)
    morf_dist.remove(new, "Annabel", photo=id_of(1))
    rebuilt(store, new)
    assert contents(new) == expected(Annabel=[2], Bertrand=[3], Nel=[4])
    assert attributes(new, "Annabel") == {"staff no": "no-333"}
    assert attributes(new, "Bertrand") == {"grade": "1"}
