"""Random enrolments, edits, removals, compactions, kills and faults, against a model."""

import secrets
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.health import check
from tests.faulty_proxy import at_random
from tests.gallery.crashes import edit_at, killed_at, optimize_at, remove_at
from tests.gallery.kit import contents, enrol, expected, files, id_of, put, traces, uploads

NAMES = st.sampled_from(["Annabel", "Bertrand", "Cornelia", "Dimitrios"])
ANY_NAME = NAMES | st.sampled_from(["Evangeline", "Ferdinand"])
PICKS = st.integers(0, 11)
FILES = st.sets(st.tuples(NAMES, st.sampled_from("12")), min_size=1, max_size=4)
KILLS = st.none() | st.integers(0, 100)


@dataclass
class Modelled:
    photos: dict = field(default_factory=dict)
    """The path of each seed."""
    attributes: dict = field(default_factory=dict)
    former_names: set = field(default_factory=set)


class GalleryMachine(RuleBasedStateMachine):
    def __init__(self, store=None):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.source, self.store = self.folder / "photos", store or self.folder / "gallery"
        self.on_disk, self.stored, self.seeds = {}, {"first": Modelled({0: ""})}, 1
        self.removed_names, self.removed_photos, self.unfiled = set(), set(), set()
        self.values = []
        enrol(uploads(first=0), self.store)
        self.reader = Gallery.open(self.store)
        self.write({("Annabel", "1"), ("Annabel", "2"), ("Bertrand", "1")})
        enrol(self.source, self.store)
        self.model_enrolment(restore=False)

    def teardown(self):
        shutil.rmtree(self.folder)

    def people(self):
        return expected(**{name: each.photos for name, each in self.stored.items()})

    def someone(self, pick, photos=1):
        names = [
            n for n, each in self.stored.items() if n != "first" and len(each.photos) >= photos
        ]
        return sorted(names)[pick % len(names)] if names else None

    def run(self, kill, job, *args, **options):
        """Runs a job to its end, after a first try that is killed. Gives the people between."""
        if kill is not None:
            killed_at(kill, job, *args, **options)
        between = contents(self.store)
        job(*args, **options)
        return between

    def write(self, changed):
        for name, file in sorted(changed):
            self.on_disk.setdefault(name, {})[file] = self.seeds
            put(self.source, {f"{name}/{file}.pgm": self.seeds})
            self.seeds += 1

    def model_enrolment(self, restore):
        holders = {seed: n for n, each in self.stored.items() for seed in each.photos}
        for folder, seeds in self.on_disk.items():
            known = {holders[seed] for seed in seeds.values() if seed in holders}
            name = known.pop() if len(known) == 1 and folder not in self.stored else folder
            for file, seed in seeds.items():
                person = self.stored.get(name, Modelled())
                filings = {(each, seed) for each in (name, *person.former_names)}
                barred = name in self.removed_names or seed in self.removed_photos
                if seed not in holders and (restore or not (barred or filings & self.unfiled)):
                    path = f"{folder}/{file}"
                    kept = {other: at for other, at in person.photos.items() if at != path}
                    self.stored.setdefault(name, person).photos = kept | {seed: path}
                    self.removed_names.discard(name)
                    self.removed_photos.discard(seed)
                    self.unfiled -= filings

    @rule(changed=FILES, restore=st.booleans(), kill=KILLS)
    def enrol(self, changed, restore, kill):
        self.write(changed)
        before = self.people()
        between = self.run(kill, enrol, self.source, self.store, restore=restore)
        self.model_enrolment(restore)
        for name in {*between, *before}:
            assert between.get(name) in (before.get(name), self.people().get(name))

    @rule(name=ANY_NAME, kill=KILLS)
    def remove(self, name, kill):
        before = self.people()
        between = self.run(kill, remove_at, self.store, name)
        if person := self.stored.pop(name, None):
            self.removed_names |= {name, *person.former_names} - self.stored.keys()
            self.removed_photos.update(person.photos)
        assert between in (before, self.people())

    @precondition(lambda self: self.someone(1))
    @rule(pick=PICKS, new=ANY_NAME, kill=KILLS)
    def rename_or_merge(self, pick, new, kill):
        old, before = self.someone(pick), self.people()
        between = self.run(kill, edit_at, self.store, "rename", {old: new}, merge=new in before)
        moved = self.stored.pop(old)
        person = self.stored.setdefault(new, Modelled())
        person.photos |= moved.photos
        person.attributes = moved.attributes | person.attributes
        person.former_names = {*person.former_names, *moved.former_names, old} - {new}
        self.removed_names.discard(new)
        assert between in (before, self.people())

    @precondition(lambda self: self.someone(1, photos=2))
    @rule(pick=PICKS, kill=KILLS)
    def remove_photo(self, pick, kill):
        name, before = self.someone(pick, photos=2), self.people()
        person = self.stored[name]
        seed = sorted(person.photos)[pick % len(person.photos)]
        del person.photos[seed]
        between = self.run(kill, edit_at, self.store, "remove_photo", name, id_of(seed))
        self.unfiled |= {(each, seed) for each in (name, *person.former_names)}
        assert between in (before, self.people())

    @precondition(lambda self: self.someone(1))
    @rule(pick=PICKS, keys=st.sets(st.sampled_from("ab")), kill=KILLS)
    def replace_attributes(self, pick, keys, kill):
        name = self.someone(pick)
        attributes = {key: f"value {len(self.values)}{key}." for key in sorted(keys)}
        self.values += attributes.values()
        self.run(kill, edit_at, self.store, "replace_attributes", name, attributes)
        self.stored[name].attributes = attributes

    @rule(kill=KILLS)
    def optimize(self, kill):
        assert self.run(kill, optimize_at, self.store) == self.people()
        health = check(self.reader)
        assert (health.segments, health.leftovers, health.problems) == (1, 0, ())

    @invariant()
    def the_gallery_agrees(self):
        assert contents(self.store) == self.people()
        for name, modelled in self.stored.items():
            person = self.reader.person(name)
            assert len(person.photos) == len(modelled.photos)
            assert person.attributes == modelled.attributes
            assert set(person.former_names) == modelled.former_names

    @invariant()
    def the_erased_has_left_nothing(self):
        blobs, people = files(self.store).values(), self.stored.values()
        seeds = self.removed_photos | {seed for _, seed in self.unfiled}
        for seed in seeds.difference(*(each.photos for each in people)):
            assert not traces(blobs, "nobody's name", seed)
        texts = self.removed_names.union(self.values)
        for each in people:
            texts -= {*each.former_names, *each.attributes.values()}
        assert not [text for text in texts if any(text.encode() in blob for blob in blobs)]


TestGallery = GalleryMachine.TestCase
TestGallery.settings = settings(max_examples=8, stateful_step_count=12)


class FaultyS3Machine(GalleryMachine):
    """Instead of being killed, each job has its requests harmed."""

    def __init__(self, bucket, proxy):
        super().__init__(f"{bucket}/{secrets.token_hex(4)}")
        self.proxy = proxy

    @initialize(seed=st.integers(0, 1000))
    def plan_faults(self, seed):
        self.faults = at_random(seed)

    def run(self, kill, job, *args, **options):
        calm, self.proxy.plan = self.proxy.plan, self.faults
        try:
            job(*args, **options)
        finally:
            self.proxy.plan = calm
            self.proxy.land()
        return contents(self.store)


def test_on_a_faulty_server(s3, proxy):
    few = settings(max_examples=2, stateful_step_count=4)
    run_state_machine_as_test(lambda: FaultyS3Machine(s3, proxy), settings=few)
    assert proxy.faults
