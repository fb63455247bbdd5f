"""Quick galleries of noise: plug-ins that fill every column, and ways to look into a store."""

import hashlib
import os
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np

from morf_dist.core.errors import Rejected
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.model import Model
from morf_dist.core.person import Fit
from morf_dist.core.storage import is_s3, open_store, write_bytes
from morf_dist.enrolment.enrol import enroll
from morf_dist.execution.in_process import InProcess
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.sources import Entry, list_source
from morf_dist.matching.matcher import Matcher
from morf_dist.relighting.relighter import Relighter

SETTINGS = {
    "relight": "tests.gallery.kit:Brighten",
    "matcher": "tests.gallery.kit:FirstPixels",
    "align": "none",
    "lights": 2,
}


class Brighten(Relighter):
    def fit(self, crops):
        if any(np.ptp(crop) == 0 for crop in crops):
            raise Rejected("the photo is blank")
        return Fit(len(crops) - 1, crops.mean(axis=0)[0].astype(np.float16))

    def render(self, crop, state, lights):
        return np.stack([crop + np.uint8(1 + index) for index in range(len(lights))])


class NeedsThree(Brighten):
    joint_only = True

    def fit(self, crops):
        if len(crops) < 3:
            raise Rejected("three photos are needed")
        return super().fit(crops)


class DiesOnce(Brighten):
    """Ends its process on the first fit after the file that the model names has appeared."""

    def fit(self, crops):
        with suppress(FileNotFoundError):
            Path(self.model.trained_on[0]).unlink()
            os._exit(1)
        return super().fit(crops)


class HeavyDiesOnce(DiesOnce):
    joint_only = True


class FirstPixels(Matcher):
    def embed(self, faces):
        return np.array([face.crop[1, :16] for face in faces], np.float32)


def pixels(seed):
    return np.random.default_rng(seed).integers(0, 256, (HEIGHT, WIDTH), np.uint8)


def pgm(image):
    return b"P5 %d %d 255\n" % image.shape[::-1] + image.tobytes()


def photo(seed):
    return pgm(pixels(seed))


def digest(seed):
    return hashlib.sha256(photo(seed)).hexdigest()


def id_of(seed):
    return digest(seed)[:12]


def put(source, files):
    """Writes photo number `seed` at each path of `{path: seed}`."""
    for path, seed in files.items():
        write_bytes(f"{source}/{path}", photo(seed))
    return source


def table(folder, *rows):
    """A table of `(name, seed, staff number)` rows, beside their photos."""
    put(
        folder,
        {f"{seed}.pgm": seed for _, seed, _ in rows if not (folder / f"{seed}.pgm").exists()},
    )
    lines = [f"{seed}.pgm,{name},{number},confidential\n" for name, seed, number in rows]
    (folder / "staff.csv").write_text("".join(["path,subject,staff no,note\n", *lines]))
    return folder / "staff.csv"


def uploads(**seeds):
    return [Entry("upload", name, data=photo(seed)) for name, seed in seeds.items()]


def enrol(
    source,
    gallery,
    executor=None,
    *,
    restore=False,
    model=None,
    attributes=(),
    details=None,
    **settings,
):
    return enroll(
        source if isinstance(source, list) else list_source(source, labelled=True),
        gallery,
        connect=lambda _: nullcontext(executor or InProcess()),
        settings=SETTINGS | settings,
        model=model or Model(),
        restore=restore,
        attributes=attributes,
        details=details,
    )


class Meanwhile(InProcess):
    """Lets another writer act between this one's first task and its commit."""

    def __init__(self, action):
        self.actions = [action]
        self.tasks = []

    def submit(self, function, *args):
        self.tasks.append([order.name for order in args[-1]])
        future = super().submit(function, *args)
        if self.actions:
            self.actions.pop()()
        return future


def contents(location):
    """`{name: digests}` as a shard would load it, having checked that nobody is doubled."""
    gallery = Gallery.open(location)
    people = [
        segment.person(position)
        for info in gallery.snapshot().segments.values()
        for segment in [gallery.read(info)]
        for position in info.live
    ]
    assert sorted(person.name for person in people) == gallery.names()
    assert len(set(gallery.names())) == len(people) == gallery.snapshot().people
    return {person.name: sorted(p.origin.digest for p in person.photos) for person in people}


def expected(**seeds):
    return {name: sorted(map(digest, numbers)) for name, numbers in seeds.items()}


def files(location):
    """Every current file of a store, by its path below `location`."""
    if is_s3(location):
        store = open_store(location)
        return {f["path"]: bytes(store.get(f["path"]).bytes()) for f in store.list().collect()}
    paths = filter(Path.is_file, Path(location).rglob("*"))
    return {os.path.relpath(path, location): path.read_bytes() for path in paths}


def holds(location, text):
    """Whether a byte search of the store finds the text."""
    return any(text.encode() in blob for blob in files(location).values())


def traces(blobs, name, seed):
    """What a byte search finds of a person who was enrolled from photo number `seed`."""
    needles = {
        "name": name.encode(),
        "digest": digest(seed).encode(),
        "crop": pixels(seed)[50].tobytes(),
        "embedding": pixels(seed)[1, :16].astype(np.float32).tobytes(),
        "state": pixels(seed)[0].astype(np.float16).tobytes(),
        "relit": (pixels(seed)[50] + 1).tobytes(),
    }
    blobs = list(blobs)
    return {kind for kind, needle in needles.items() if any(needle in blob for blob in blobs)}


EVERY_TRACE = {"name", "digest", "crop", "embedding", "state", "relit"}
