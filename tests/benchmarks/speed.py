"""Times the product beside its peers, on the same cores and images, for docs/speed.md.

python -m tests.benchmarks.speed FACES DLIB_PYTHON WORK [PART...] [--network dlib] [--people N...]

A gallery of each size is kept in WORK, grown from the one before.
Start-up is left out on both sides.
"""

import argparse
import json
import os
import pickle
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
from morf_dist.inputs.sources import list_source
from morf_dist.matching.indexed import as_code
from morf_dist.networks.dlib_resnet import resnet_weights
from morf_dist.relighting.morf.paper_form import Morf, observations
from morf_dist.search.index.inverted_lists import InvertedLists, visits
from morf_dist.search.index.quantiser import learn_quantiser, sample_size
from morf_dist.search.pool import update_index
from morf_dist.search.searcher import Searcher
from tests.benchmarks import accuracy, crowds
from tests.benchmarks.accuracy import entries, experiment, report
from tests.benchmarks.edgeface_peer import Job
from tests.benchmarks.paper_peer import GeneralOptimiser

REAL = 8000
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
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


@cache
def fairface():
    return list(list_source(OPTIONS.faces / "fairface/test.csv", labelled=True))


def probe_sets():
    """Each set's enrolled photos, and its probes in a random order."""
    sets = {"LFW": ("lfw", lfw()[1]), "Yale B": ("yale-b", fold()[1])}
    return {
        title: (entries(experiment(name).gallery), random.Random(0).sample(probes, len(probes)))
        for title, (name, probes) in sets.items()
    }


def run_peer(script, *arguments, paths=()):
    done = subprocess.run(
        [OPTIONS.peer, Path(__file__).with_name(script), *map(str, arguments)],
        input="\n".join(paths),
        env=os.environ | ONE_THREAD,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=1800,
    )
    return [float(number) for number in done.stdout.split()]


def dlib(photos, people=0):
    paths = [entry.path for entry in photos]
    return run_peer("dlib_peer.py", resnet_weights().parent, people, paths=paths)[0]


def edgeface(probes, enrolled=(), gallery=None, helped=False):
    """The peer's figures by index. All but the `enrolled` get the embeddings that `gallery` has."""
    names = [photo.subject for photo in enrolled]
    with tempfile.TemporaryDirectory(dir=OPTIONS.work) as folder:
        others, truths = None, []
        if gallery:
            everybody, vectors = crowds.unit_embeddings(gallery)
            np.save(others := Path(folder, "others.npy"), vectors[~np.isin(everybody, names)])
            truths = [names.index(probe.subject) for probe in probes]
            del everybody, vectors
        paths = [[photo.path for photo in photos] for photos in (enrolled, probes)]
        job = Job(Path(os.environ["MORF_NETWORKS"]), helped, paths[0], others, paths[1], truths)
        Path(folder, "job").write_bytes(pickle.dumps(tuple(job)))
        command = [sys.executable, "-m", "tests.benchmarks.edgeface_peer", f"{folder}/job"]
        lines = subprocess.check_output(command, env=os.environ | ONE_THREAD, timeout=1800)
    return {row.pop("index"): row for row in map(json.loads, lines.splitlines())}


def seconds(job, *args, **options):
    start = time.perf_counter()
    job(*args, **options)
    return time.perf_counter() - start


def enrol():
    photos = lfw()[0]
    theirs = dlib(photos[::2]) if OPTIONS.network == "dlib" else edgeface(photos)["none"]["rate"]
    for images in (True, False):
        options = {"images": images, "main_face": True, "network": OPTIONS.network}
        with tempfile.TemporaryDirectory(dir=OPTIONS.work) as folder:
            morf_dist.enroll(photos[:64], f"{folder}/warm", cluster="local", **options)
            taken = seconds(morf_dist.enroll, photos, f"{folder}/g", cluster="local", **options)
        ours = len(photos) / taken
        print(f"enrol, images {images}: {ours:.0f}/s, peer {theirs:.0f}/s, {ours / theirs:.2f}x")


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
    """Yale B's people, LFW's, FairFace's and then blends; but nobody whom the model has seen."""
    folder, model = OPTIONS.work / OPTIONS.network, fold()[0]
    path = folder / str(people)
    if people > REAL:
        gallery_of(REAL)
    smaller = [size for size in (int(each.name) for each in folder.glob("*")) if size < people]
    if smaller and not path.exists():
        # No file of a gallery is ever changed in place, so links do for a copy.
        shutil.copytree(folder / str(max(smaller)), path, copy_function=os.link)
    photos = [*entries(experiment("yale-b").gallery), *entries(experiment("lfw").gallery)]
    photos = [photo for photo in photos + fairface() if photo.subject not in set(model.trained_on)]
    held = set(found.names()) if (found := Gallery.find(path)) else set()
    waiting = [photo for photo in photos if photo.subject not in held]
    while waiting and (missing := min(people, REAL) - len(held)) > 0:
        accuracy.enroll(waiting[:missing], path, model=model, cluster="local")
        held, waiting = Gallery.open(path).names(), waiting[missing:]
    crowds.grow(gallery := Gallery.open(path), {photo.subject for photo in fairface()}, people)
    return gallery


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
    """After a pass of each set, in this process and Ray's, besides mapped files. Run it alone."""
    with connect("local", None) as ray, Searcher(gallery_of(max(OPTIONS.people)), ray) as pool:
        for _, probes in probe_sets().values():
            list(pool.identify(probes))
        me = psutil.Process()
        usages = [process.memory_info() for process in (me, *me.children(recursive=True))]
    print(f"{sum(usage.rss - usage.shared for usage in usages) / 1e9:.2f} GB")


def identify():
    """One pass over the probes in a new pool, which only the other set's have warmed."""
    sets = probe_sets()
    for people in OPTIONS.people:
        gallery = gallery_of(people)
        with connect("local", None) as ray:
            print(f"{people} people; index checked in {seconds(update_index, gallery, ray):.1f} s")
        for (name, (enrolled, probes)), (_, others) in zip(
            sets.items(), reversed(sets.values()), strict=True
        ):
            with connect("local", None) as ray:
                start = time.perf_counter()
                with Searcher(Gallery.open(gallery.location), ray) as pool:
                    pool.refresh()
                    ready = time.perf_counter() - start
                    cold = len(others) / seconds(list, pool.identify(others))
                    ours = len(probes) / seconds(list, pool.identify(probes))
                    waits = latencies(pool, probes[::2], ours / 2)
                    report(f"{name} among {people}", list(pool.trials(probes)))
            print(
                f"  {ours:.0f}/s; ready in {ready:.1f} s; the other set first at {cold:.0f}/s; "
                f"p50 and p99 at half load {np.percentile(waits, [50, 99]).round(3)} s"
            )
            if OPTIONS.network == "dlib":
                peers = {"flat": {"rate": dlib(probes, people)}}
            else:
                peers = edgeface(probes, enrolled, gallery, helped=name == "Yale B")
            for index, row in peers.items():
                print(f"  peer, {index}: {row}; {ours / row['rate']:.2f}x", flush=True)


def recall():
    """The exhaustive search gets all the fast one's misses, and as many others as time allows.

    Each further probe could only raise the share of its right answers that the fast path has.
    """
    gallery = gallery_of(REAL)
    for (name, (_, probes)), sample in zip(probe_sets().items(), (200, 16), strict=True):
        with connect("local", None) as ray:
            with Searcher(gallery, ray) as pool:
                fast = dict(zip(range(len(probes)), pool.identify(probes), strict=True))
            missed = [at for at, result in fast.items() if misses([probes[at]], [result])]
            chosen = sorted({*missed, *range(sample)})
            with Searcher(gallery, ray, exhaustive=True, shards=ray.cores) as pool:
                # In one batch, so that everybody is relit only once.
                batch = pool.identify_batch([probes[at] for at in chosen])
        slow = {at: result for at, [result] in zip(chosen, batch, strict=True)}
        rescued = sum(not misses([probes[at]], [slow[at]]) for at in missed)
        tops = [
            [{c.subject for c in r[at].candidates} for r in (fast, slow)] for at in range(sample)
        ]
        print(
            f"{name}: the fast path misses {len(missed)} of {len(probes)}, and --exhaustive gets "
            f"{rescued} of those right. Of its top five for {sample} probes, the fast path has "
            f"{sum(len(a & b) for a, b in tops) / sum(len(b) for _, b in tops):.1%}",
            flush=True,
        )


def misses(probes, results):
    pairs = zip(probes, results, strict=True)
    return [probe for probe, r in pairs if r.error or r.candidates[0].subject != probe.subject]


def vectors():
    """The embeddings of FairFace's people and LFW's; and of each set's probes, with their names."""
    gallery, strangers = gallery_of(REAL), {photo.subject for photo in fairface()}
    names, units = crowds.unit_embeddings(gallery)
    with connect("local", None) as ray, Searcher(gallery, ray) as pool:
        found = {
            title: [each for each in pool.describe(probes) if each.query and each.truth in names]
            for title, (_, probes) in probe_sets().items()
        }
    probes = {
        title: np.array([face.query.network.embedding for face in faces])
        for title, faces in found.items()
    }
    mates = units[[names.index(face.truth) for face in found["LFW"]]]
    return units[[name in strangers for name in names]], probes, mates


def likeness():
    real, probes, _ = vectors()
    for title, units in probes.items():
        print(f"{title} among {len(real)}: {crowds.nearest_strangers(real, units)}")


def index_alone():
    """On one core, with blends for all but the people of LFW's probes."""
    real, probes, mates = vectors()
    blender, chance, fields = crowds.Blender(real), np.random.default_rng(0), [(0, real.shape[1])]
    probes, length = probes["LFW"], 32 * real.shape[1] ** 0.5
    for people in (1_000_000, 10_000_000):
        sample = as_code(blender.draw(sample_size(people), chance), length)
        quantiser = learn_quantiser(sample, fields, people)
        encoded, rivals = [quantiser.encode(as_code(mates, length))], np.zeros(len(probes))
        for _ in range(people // 20_000):
            blends = blender.draw(20_000, chance)
            encoded.append(quantiser.encode(as_code(blends, length)))
            rivals[::4] = np.maximum(rivals[::4], (probes[::4] @ blends.T).max(axis=1))
        index = InvertedLists(quantiser, fields, *map(np.concatenate, zip(*encoded, strict=True)))
        start, found = time.process_time(), []
        for batch in np.array_split(probes, len(probes) // 128):
            queries = np.array([quantiser.query({fields[0]: probe}) for probe in batch])
            found += list(index.search(queries, visits(quantiser, queries, people), 64)[1])
        each = 1000 * (time.process_time() - start) / len(probes)
        right = np.flatnonzero((np.vecdot(probes, mates) > rivals) & (rivals > 0))
        kept, held = np.mean([at in found[at] for at in right]), psutil.Process().memory_info().rss
        print(
            f"{people} vectors: {each:.2f} ms a probe, {held / 1e9:.1f} GB; "
            f"finds {kept:.1%} of flat's {len(right)} right answers",
            flush=True,
        )


def growth():
    """Whole commands, start-up included."""

    def run(*commands):
        start, peak = time.perf_counter(), 0
        running = [
            psutil.Popen([*MORF, "enroll", *command, "--no-images", "--network", OPTIONS.network])
            for command in commands
        ]
        while running[0].poll() is None:
            peak = max(peak, running[0].memory_info().rss)
            time.sleep(0.1)
        # Synthetic people may be reported as lookalikes.
        assert all(process.wait(600) in (0, 3) for process in running)
        return time.perf_counter() - start, peak / 1e6

    for people in (10_000, 60_000):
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


def commands():
    """Single commands, start-up included, in a copy of each gallery."""
    probe, newcomer = lfw()[1][0], next(list_source(OPTIONS.faces / "orl", labelled=True))
    for people in OPTIONS.people:
        with tempfile.TemporaryDirectory(dir=OPTIONS.work) as folder, connect("local", None) as ray:
            update_index(gallery_of(people), ray)
            gallery = shutil.copytree(
                gallery_of(people).location, f"{folder}/g", copy_function=os.link
            )
            for arguments in (
                ["--help"],
                ["identify", gallery, probe.path],
                ["verify", gallery, probe.subject, probe.path],
                ["enroll", newcomer.path, gallery, "--subject", "newcomer"],
                ["show", gallery, "newcomer"],
                ["rename", gallery, "newcomer", "settler"],
                ["remove", gallery, "settler"],
                ["info", gallery],
                ["list", gallery],
                ["compare", probe.path, newcomer.path, "--network", OPTIONS.network],
                ["describe", probe.path, "--network", OPTIONS.network],
            ):
                quiet = {"stderr": subprocess.DEVNULL, "timeout": 600}
                taken = seconds(subprocess.check_output, [*MORF, *arguments], **quiet)
                print(f"{people} people, morf {arguments[0]}: {taken:.2f} s", flush=True)


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (memory, commands, enrol, paper, growth, identify, recall, likeness, index_alone)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path, help="the folder of face sets")
    parser.add_argument("peer", help="a Python with dlib's BLAS build, FAISS, OpenCV and Pillow")
    parser.add_argument("work", type=Path, help="where models and the gallery are kept")
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--people", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--network", choices=["edgeface", "dlib"], default="edgeface")
    parser.set_defaults(pixels=None, cluster="local")
    OPTIONS = accuracy.OPTIONS = parser.parse_args()
    OPTIONS.work.mkdir(exist_ok=True)
    with connect("local", None), threadpool_limits(1):
        for part in OPTIONS.parts:
            PARTS[part]()
