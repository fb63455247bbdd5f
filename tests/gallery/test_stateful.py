"""Random enrolments, removals, compactions and kills or failing requests, against a dictionary."""

import secrets
import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.health import check
from tests.faulty_proxy import at_random
from tests.gallery.crashes import killed_at, optimize_at, remove_at
from tests.gallery.kit import contents, enrol, expected, files, put, traces, uploads

NAMES = st.sampled_from(["Annabel", "Bertrand", "Cornelia", "Dimitrios"])
FILES = st.sets(st.tuples(NAMES, st.sampled_from("12")), min_size=1, max_size=4)
KILLS = st.none() | st.integers(0, 70)


class GalleryMachine(RuleBasedStateMachine):
    def __init__(self, store=None):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.source, self.store = self.folder / "photos", store or self.folder / "gallery"
        enrol(uploads(first=0), self.store)
        self.reader = Gallery.open(self.store)
        self.on_disk, self.stored, self.removed = {}, {"first": {"": 0}}, set()
        self.owners = ["first"]

    def teardown(self):
        shutil.rmtree(self.folder)

    def people(self):
        return expected(**{name: photos.values() for name, photos in self.stored.items()})

    def run(self, kill, job, *args, **options):
        """Runs a job to its end, after a first try that is killed. Gives the people between."""
        if kill is not None:
            killed_at(kill, job, *args, **options)
        between = contents(self.store)
        job(*args, **options)
        return between

    @rule(changed=FILES, restore=st.booleans(), kill=KILLS)
    def enrol(self, changed, restore, kill):
        for name, file in sorted(changed):
            self.on_disk.setdefault(name, {})[file] = len(self.owners)
            put(self.source, {f"{name}/{file}.pgm": len(self.owners)})
            self.owners.append(name)
        before = self.people()
        between = self.run(kill, enrol, self.source, self.store, restore=restore)
        if restore:
            self.removed.clear()
        self.stored |= {n: dict(p) for n, p in self.on_disk.items() if n not in self.removed}
        for name in {*between, *before}:
            assert between.get(name) in (before.get(name), self.people().get(name))

    @rule(name=NAMES, kill=KILLS)
    def remove(self, name, kill):
        before = self.people()
        between = self.run(kill, remove_at, self.store, name)
        if self.stored.pop(name, None):
            self.removed.add(name)
        assert between in (before, self.people())

    @rule(kill=KILLS)
    def optimize(self, kill):
        assert self.run(kill, optimize_at, self.store) == self.people()
        health = check(self.reader)
        assert (health.segments, health.leftovers, health.problems) == (1, 0, ())

    @invariant()
    def the_gallery_agrees(self):
        assert contents(self.store) == self.people()
        for name, photos in self.stored.items():
            assert len(self.reader.person(name).photos) == len(photos)

    @invariant()
    def the_removed_have_left_nothing(self):
        blobs = files(self.store).values()
        for seed, name in enumerate(self.owners):
            assert name not in self.removed or not traces(blobs, name, seed)


TestGallery = GalleryMachine.TestCase
TestGallery.settings = settings(max_examples=8, stateful_step_count=10)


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
