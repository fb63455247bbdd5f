"""How well enrolment's checks and `duplicates` do, and what they cost, for docs/duplicates.md.

python -m tests.benchmarks.checks FACES WORK [PART...] [--networks NAME...] [--people N...]

Galleries are kept in WORK. All runs in this process, and times are CPU seconds.
"""

import argparse
import math
import multiprocessing
import re
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import morf_dist
from morf_dist.core.model import default_model
from morf_dist.core.person import Origin
from morf_dist.enrolment.destination import Destination
from morf_dist.enrolment.lookalikes import find_lookalikes
from morf_dist.enrolment.misfiled import MisfiledPhotos
from morf_dist.execution.in_process import InProcess
from morf_dist.gallery.drafts import Writer
from morf_dist.gallery.embeddings import read_embeddings
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.segment import FULL_PHOTOS
from morf_dist.gallery.snapshot import Change
from morf_dist.matching.matcher import matcher_class

TWICE, AGAIN = 200, " again"
SETTINGS = {"images": False, "main_face": True, "cluster": "none"}


def lfw():
    """The photos of those with several, and of those with one whom nothing was trained on."""
    seen = set(default_model().trained_on)
    albums = {f.name: sorted(f.iterdir()) for f in sorted(OPTIONS.faces.glob("lfw/*/"))}
    several = {name: album for name, album in albums.items() if len(album) > 1}
    return several, {name: albums[name] for name in sorted(albums.keys() - several.keys() - seen)}


def yale_b(most_angle):
    def angle(path):
        light = re.search(r"A([+-]\d{3})E([+-]\d\d)\.pgm$", path.name)
        cosines = [math.cos(math.radians(int(each))) for each in light.groups()] if light else [-1]
        return math.degrees(math.acos(math.prod(cosines)))

    return {
        folder.name: sorted(
            (p for p in sorted(folder.iterdir()) if angle(p) <= most_angle), key=angle
        )
        for folder in sorted(OPTIONS.faces.glob("yale_b/*/"))
    }


def timed(job, *args, **options):
    start = time.process_time()
    return job(*args, **options), time.process_time() - start


def share(flags):
    return f"{sum(flags)} of {len(flags)} ({100 * np.mean(flags):.2f}%)"


def twice_enrolled(network):
    """FairFace's `test`, and LFW's first 200 people with several photos under two names each."""
    path, albums = OPTIONS.work / f"twice-{network}", dict(list(lfw()[0].items())[:TWICE])
    source, options = OPTIONS.faces / "fairface/test.csv", SETTINGS | {"network": network}
    if not path.exists():
        done, seconds = timed(morf_dist.enroll, source, path, **options)
        each = 1000 * seconds / (done.added + len(done.rejects))
        print(f"  FairFace: {done.added} at {each:.2f} ms, {len(done.lookalikes)} lookalikes")
        done = morf_dist.enroll({name: a[0] for name, a in albums.items()}, path, **options)
        print(f"  LFW: {done.added}, {len(done.lookalikes)} lookalikes")
        done = morf_dist.enroll({n + AGAIN: a[1] for n, a in albums.items()}, path, **options)
        print(f"  LFW again: {done.added}; lookalikes: {verdicts(done.lookalikes)}")
    return path


def verdicts(pairs):
    true = sum(p.subject.removesuffix(AGAIN) == p.other.removesuffix(AGAIN) for p in pairs)
    return f"{true} of {TWICE} found, and {len(pairs) - true} other pairs"


def duplicates(network):
    path = twice_enrolled(network)
    for false_pairs in (1, None, 100):
        pairs, seconds = timed(morf_dist.duplicates, path, false_pairs=false_pairs, cluster="none")
        print(f"  false pairs {false_pairs or 'by default'}: {verdicts(pairs)}, {seconds:.1f} s")


def stored(label, albums, network):
    """The albums' photos as enrolment makes them, unchecked, and the check that it would apply."""
    path = OPTIONS.work / f"{label}-{network}"
    options = SETTINGS | {"network": network, "matcher": "network", "relight": "none"}
    if not path.exists():
        morf_dist.enroll(albums, path, allow_conflicts=True, **options)
    gallery = Gallery.open(path)
    check = MisfiledPhotos(matcher_class(gallery.recipe.matcher)(gallery.model))

    def rejected(known, new):
        reasons = check.find("name", known, new, {photo.origin.digest: "" for photo in new})
        return [photo.origin.digest in reasons for photo in new]

    segments = map(gallery.read, gallery.snapshot().segments.values())
    return [s.person(at).photos for s in segments for at in range(len(s.names))], rejected


def report_right(label, people, rejected):
    together = [flag for photos in people for flag in rejected([], photos)]
    later = [rejected(photos[:1], [photo])[0] for photos in people for photo in photos[1:]]
    print(f"  {label}, right photos rejected: together {share(together)}, later {share(later)}")


def misfiled(network):
    several, single = lfw()
    people, rejected = stored("lfw", several, network)
    strangers, _ = stored("strangers", dict(list(single.items())[: len(several)]), network)
    report_right("LFW", people, rejected)
    pairs = list(zip(people, strangers, strict=False))
    together = [rejected([], [*photos, *wrong])[-1] for photos, wrong in pairs]
    later = [rejected(photos[:1], wrong)[0] for photos, wrong in pairs]
    print(f"  LFW, misfiled photos rejected: together {share(together)}, later {share(later)}")
    report_right("Yale B 1-4", *stored("yale-b", yale_b(78), network))


def cones(network):
    path, albums = OPTIONS.work / f"cones-{network}", dict(list(yale_b(12).items())[:10])
    shutil.rmtree(path, ignore_errors=True)
    done = morf_dist.enroll(albums, path, relight="cone", align="none", network=network, **SETTINGS)
    print(f"  {done.people} cones, {len(done.rejects)} rejects, {len(done.lookalikes)} lookalikes")


def blended(network, people):
    """A gallery written directly. Its embeddings are Gaussian blends of real people's.

    Over 100,000, people keep no crop or code, which the checks don't read.
    """
    path, real = OPTIONS.work / f"blended-{network}-{people}", Gallery.open(twice_enrolled(network))
    if path.exists():
        return path
    infos = real.snapshot().segments.values()
    vectors = read_embeddings(real, [(info, info.live) for info in infos]).vectors
    mean, basis = (
        vectors.mean(axis=0),
        np.linalg.cholesky(np.cov(vectors.T) + 1e-9 * np.eye(vectors.shape[1])),
    )
    model = real.read(next(iter(infos))).person(0)
    photo = replace(model.photos[0], picture=None)
    if people > 100_000:
        fit = replace(model.fits[0], state=model.fits[0].state[:1])
        model, photo = (
            replace(model, fits=(fit,), codes=model.codes[:, :1]),
            replace(photo, crop=photo.crop[:1, :1]),
        )
    gallery = Destination(path, vars(real.recipe), real.model).created()
    writer, chance, written = Writer(gallery.segments), np.random.default_rng(0), {}
    for start in range(0, people, FULL_PHOTOS):
        count = min(FULL_PHOTOS, people - start)
        rows = (mean + chance.standard_normal((count, len(mean))) @ basis.T).astype(np.float32)
        photos = (
            replace(photo, embedding=row, origin=Origin(f"{n:032x}", f"{n:064x}", str(n)))
            for n, row in enumerate(rows, start)
        )
        batch = [
            replace(model, name=f"blend-{n}", photos=(p,)) for n, p in enumerate(photos, start)
        ]
        info = writer.write(writer.new_id(), batch, 0, ())
        written[info.id] = info
    gallery.commit(gallery.snapshot(), Change(written))
    return path


def check_everyone(path):
    gallery = Gallery.open(path)
    names = gallery.names()
    gallery.directory()  # Enrolment has it anyway.
    pairs, seconds = timed(find_lookalikes, gallery, names, InProcess())
    return f"{len(pairs)} lookalikes, {seconds:.1f} s"


def list_duplicates(path):
    pairs, seconds = timed(morf_dist.duplicates, path, cluster="none")
    return f"{len(pairs)} pairs, {seconds:.1f} s"


def add_one(path, photo, allow_conflicts):
    options = SETTINGS | {"allow_conflicts": allow_conflicts}
    done, seconds = timed(morf_dist.enroll, photo, path, **options)
    return f"{done.added} added, {seconds:.1f} s"


def with_memory(job, *args):
    with threadpool_limits(1):
        said = job(*args)
    peak = re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]
    return f"{said}, {int(peak) / 1e6:.2f} GB at most"


def costs(network):
    newcomers = iter(lfw()[1].values())
    for people in OPTIONS.people:
        path = blended(network, people)
        jobs = {
            "one more, unchecked": (add_one, path, next(newcomers), True),
            "one more, checked": (add_one, path, next(newcomers), False),
        }
        if people <= 100_000:
            jobs |= {"all checked": (check_everyone, path), "duplicates": (list_duplicates, path)}
        for label, job in jobs.items():
            with multiprocessing.get_context("spawn").Pool(1) as fresh:
                print(f"  {people}, {label}: {fresh.apply(with_memory, job)}", flush=True)


PARTS = {part.__name__: part for part in (duplicates, misfiled, cones, costs)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path, help="the folder of face sets")
    parser.add_argument("work", type=Path, help="where galleries are kept")
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--networks", nargs="+", default=["edgeface", "dlib"])
    parser.add_argument("--people", type=int, nargs="+", default=[25_000, 100_000, 1_000_000])
    OPTIONS = parser.parse_args()
    with threadpool_limits(1):
        for network in OPTIONS.networks:
            for part in OPTIONS.parts:
                print(f"{network}, {part}", flush=True)
                PARTS[part](network)
