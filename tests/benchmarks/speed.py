"""Times the product beside its peers, on the same cores and images, for docs/speed.md.

python -m tests.benchmarks.speed FACES PEER_PYTHON WORK [PART...] [--people N...]

A gallery of each size is kept in WORK, grown from the one before.
Start-up is left out on both sides.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

import morf_dist
from morf_dist.core.model import Model, default_model
from morf_dist.evaluation.synthetic_source import write_people
from morf_dist.execution.connect import connect
from morf_dist.execution.in_process import InProcess
from morf_dist.faces.alignment import main_face
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.decoding import decode
from morf_dist.networks.dlib_resnet import resnet_weights
from morf_dist.relighting.morf.paper_form import Morf, observations
from morf_dist.search.searcher import Searcher
from tests.benchmarks import accuracy
from tests.benchmarks.accuracy import entries, experiment, report
from tests.benchmarks.distractors import compare_distractors
from tests.benchmarks.paper_peer import GeneralOptimiser

SOURCE_BATCH = 100_000
EXHAUSTIVE_SAMPLE = 620
MORF = (sys.executable, "-m", "morf_dist")


@cache
def fold():
    """A model that has seen half of Yale B, and the probes of the other half."""
    file, probes = next(accuracy.yale_folds())
    return Model.from_bytes(file.read_bytes()), entries(probes)


@cache
def lfw():
    """Everybody's first photo, those with probes first; and the probes."""
    probed = experiment("lfw")
    return entries([*probed.gallery, *accuracy.lfw_singles()]), entries(probed.probes)


def run_peer(script, *arguments, paths=()):
    done = subprocess.run(
        [OPTIONS.peer, Path(__file__).with_name(script), *map(str, arguments)],
        input="\n".join(paths),
        env=os.environ | {f"{lib}_NUM_THREADS": "1" for lib in ("OMP", "OPENBLAS", "MKL")},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=1800,
    )
    return [float(number) for number in done.stdout.split()]


def dlib(photos, people=0):
    paths = [entry.path for entry in photos]
    return run_peer("dlib_peer.py", resnet_weights().parent, people, paths=paths)[0]


def seconds(job, *args, **options):
    start = time.perf_counter()
    job(*args, **options)
    return time.perf_counter() - start


def enrol():
    photos = lfw()[0]
    theirs = dlib(photos[::2])
    for images in (True, False):
        with tempfile.TemporaryDirectory(dir=OPTIONS.work) as folder:
            morf_dist.enroll(photos[:64], f"{folder}/warm", cluster="local", main_face=True)
            taken = seconds(
                morf_dist.enroll,
                photos,
                f"{folder}/g",
                images=images,
                cluster="local",
                main_face=True,
            )
        ours = len(photos) / taken
        print(f"enrol, images {images}: {ours:.0f}/s, dlib {theirs:.0f}/s, {ours / theirs:.2f}x")


def paper():
    """On one core: the fit, then the search among Yale B's 38 people."""
    crops = [main_face(decode(entry.read()), "auto").crop for entry in lfw()[0][:100]]
    for name, solver in (("ours", lambda problem: problem), ("as written", GeneralOptimiser)):
        morf = Morf(default_model())
        morf.objective, lights = solver(morf.objective), morf.lights(64, None)
        seen = [observations(crop[None], morf.morphable.fit(crop)) for crop in crops]
        cost = np.mean([morf.objective.minimise(images)[1] for images in seen])
        start = time.perf_counter()
        for crop in crops:
            morf.render(crop, morf.fit(crop[None]).state, lights)
        each = 1000 * (time.perf_counter() - start) / len(crops)
        print(f"fit and relight, {name}: {each:.1f} ms, mean objective {cost:.3f}")

    (model, probes), photos = fold(), entries(experiment("yale-b").gallery)
    probes = probes[::4]
    for settings in ({}, {"relight": "morf", "matcher": "ltp"}):
        with accuracy.searcher(photos, model, InProcess(), **settings) as pool:
            list(pool.identify(probes[:32]))
            start = time.perf_counter()
            right = 1 - len(misses(probes, pool.identify(probes))) / len(probes)
            rate = len(probes) / (time.perf_counter() - start)
            print(f"{settings or 'default'}: {rate:.1f}/s, rank-1 {100 * right:.1f}")
            if not settings:
                with tempfile.TemporaryDirectory() as files:
                    morf_dist.export(pool.gallery.location, files, probes=probes, cluster="none")
                    rate, right = run_peer("lbph_peer.py", files)
                print(f"LBPH, on faces already aligned: {rate:.1f}/s, rank-1 {100 * right:.1f}")


def gallery_of(people):
    """Yale B's people, then LFW's, then synthetic ones; but nobody whom the model has seen."""
    path, model = OPTIONS.work / f"gallery-{people}", fold()[0]
    sizes = [int(other.name.partition("-")[2]) for other in OPTIONS.work.glob("gallery-*")]
    if smaller := not path.exists() and [size for size in sizes if size < people]:
        # No file of a gallery ever changes, so links do for a copy.
        shutil.copytree(OPTIONS.work / f"gallery-{max(smaller)}", path, copy_function=os.link)
    photos, seen = entries(experiment("yale-b").gallery) + lfw()[0], set(model.trained_on)
    real = [photo for photo in photos if photo.subject not in seen]
    held = accuracy.enroll(real[:people], path, model=model, cluster="local").people
    for start in range(max(held, len(real)), people, SOURCE_BATCH):
        with tempfile.TemporaryDirectory(dir=OPTIONS.work) as source, connect("local", None) as ray:
            batch = range(start, min(start + SOURCE_BATCH, people))
            list(write_people(model, batch, (0, 0), source, ray))
            rate = len(batch) / seconds(morf_dist.enroll, source, path, cluster="local")
        print(f"  enrolled up to {batch.stop}: {rate:.0f}/s", flush=True)
    return Gallery.open(path)


def latencies(pool, probes, rate):
    """Of probes in random order that arrive at random, each timed from when it was due."""
    chance = np.random.default_rng(0)
    due = time.perf_counter() + np.cumsum(chance.exponential(1 / rate, len(probes)))

    def arrivals():
        for moment, at in zip(due, chance.permutation(len(probes)), strict=True):
            time.sleep(max(0, moment - time.perf_counter()))
            yield probes[at]

    return np.array([time.perf_counter() for _ in pool.identify(arrivals())]) - due


def memory():
    """Gigabytes in this process and Ray's, besides mapped files."""
    me = psutil.Process()
    usages = [process.memory_info() for process in (me, *me.children(recursive=True))]
    return sum(usage.rss - usage.shared for usage in usages) / 1e9


def identify():
    for people in OPTIONS.people:
        gallery = gallery_of(people)
        people = gallery.snapshot().people
        size = sum(file.stat().st_size for file in Path(gallery.location).glob("segments/**/*"))
        print(f"{people} people, {size / people / 1000:.1f} KB each")
        for name, probes in (("LFW", lfw()[1]), ("Yale B", fold()[1])):
            with connect("local", None) as ray, Searcher(gallery, ray) as pool:
                ready = seconds(pool.refresh)
                list(pool.identify(probes[::10]))
                ours = 2 * len(probes) / seconds(list, pool.identify(2 * probes))
                waits, held = latencies(pool, probes[::2], ours / 2), memory()
                report(f"{name} among {people}", list(pool.trials(probes)))
            flat, alone = dlib(probes, people), dlib(probes)
            print(
                f"  {ours:.0f}/s; dlib with flat FAISS {flat:.0f}/s, {ours / flat:.2f}x; "
                f"dlib with no search {alone:.0f}/s, {ours / alone:.2f}x; ready in {ready:.1f} s; "
                f"p50 and p99 at half load {np.percentile(waits, [50, 99]).round(3)} s; "
                f"{held:.2f} GB",
                flush=True,
            )


def recall():
    """The exhaustive search gets all the fast one's misses, and as many others as time allows.

    Each further probe could only raise the share.
    """
    gallery, probes = gallery_of(20_000), fold()[1]
    with connect("local", None) as ray:
        with Searcher(gallery, ray) as pool:
            missed = misses(probes, pool.identify(probes))
        others = [probe for probe in probes if probe not in missed]
        sample = random.Random(0).sample(others, EXHAUSTIVE_SAMPLE)
        with Searcher(gallery, ray, exhaustive=True, shards=ray.cores) as pool:
            # In one batch, so that everybody is relit only once.
            results = [result for [result] in pool.identify_batch([*missed, *sample])]
    wrong = misses([*missed, *sample], results)
    rescued, shared = (sum(probe not in wrong for probe in part) for part in (missed, sample))
    print(
        f"the fast path misses {len(missed)} of {len(probes)}; --exhaustive gets {rescued} of them "
        f"right, and {shared} of {len(sample)} others: at least {shared / (shared + rescued):.2%}"
    )


def misses(probes, results):
    pairs = zip(probes, results, strict=True)
    return [probe for probe, r in pairs if r.error or r.candidates[0].subject != probe.subject]


def likeness():
    with connect("local", None) as ray:
        sets = {"Yale B": fold()[1], "LFW": lfw()[1]}
        compare_distractors(gallery_of(20_000), sets, ray)


def growth():
    """Whole commands, start-up included."""

    def run(*commands):
        start, peak = time.perf_counter(), 0
        running = [psutil.Popen([*MORF, "enroll", *command, "--no-images"]) for command in commands]
        while running[0].poll() is None:
            peak = max(peak, running[0].memory_info().rss)
            time.sleep(0.1)
        assert not any(process.wait(600) for process in running)
        return time.perf_counter() - start, peak / 1e6

    for people in (10_000, 100_000):
        with tempfile.TemporaryDirectory(dir=OPTIONS.work) as folder, connect("local", None) as ray:
            halves = [f"{folder}/{half}" for half in range(2)]
            list(write_people(default_model(), range(people), (0, 0), f"{folder}/all", ray))
            taken, peak = run([f"{folder}/all", f"{folder}/gallery", "--cluster", "local"])
            print(f"{people} on Ray: {people / taken:.0f}/s, driver {peak:.0f} MB", flush=True)
            if people == 10_000:
                for at, half in enumerate(halves):
                    list(write_people(default_model(), range(at, people, 2), (0, 0), half, ray))
                bare, _ = run(*([half, f"{half}-gallery", "--cluster", "none"] for half in halves))
                print(f"  two bare processes: {people / bare:.0f}/s; Ray {bare / taken:.0%}")


def small_jobs():
    with tempfile.TemporaryDirectory(dir=OPTIONS.work) as folder:
        photos, probes = lfw()
        morf_dist.enroll(photos[:100], folder)
        for arguments in (["--help"], ["identify", folder, probes[0].path]):
            command = [*MORF, *arguments]
            runs = [seconds(subprocess.check_output, command, timeout=60) for _ in range(5)]
            print(f"morf {arguments[0]}: {np.median(runs):.2f} s")


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (small_jobs, enrol, paper, growth, identify, recall, likeness)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path, help="the folder of face sets")
    parser.add_argument("peer", help="a Python with dlib's BLAS build, FAISS, OpenCV and Pillow")
    parser.add_argument("work", type=Path, help="where models and the gallery are kept")
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--people", type=int, nargs="+", default=[1000, 100_000])
    parser.set_defaults(network="dlib", pixels=None, cluster="local")
    OPTIONS = accuracy.OPTIONS = parser.parse_args()
    OPTIONS.work.mkdir(exist_ok=True)
    with connect("local", None), threadpool_limits(1):
        for part in OPTIONS.parts:
            PARTS[part]()
