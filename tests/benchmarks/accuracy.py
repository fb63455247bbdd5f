"""Measures the default settings for docs/accuracy.md.

python -m tests.benchmarks.accuracy FACES PICTURES WORK [PART...]

Fold models are trained once and kept in WORK.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import morf_dist
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.geometry import resizing
from morf_dist.core.lights import nearest
from morf_dist.core.model import default_model
from morf_dist.evaluation.config import Selection, load_config
from morf_dist.evaluation.protocol import plan
from morf_dist.evaluation.selection import select
from morf_dist.execution.connect import connect
from morf_dist.execution.in_process import InProcess
from morf_dist.faces.cutting import cut_face
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.decoding import decode, encode
from morf_dist.networks.dlib_resnet import resnet_embeddings
from morf_dist.search.searcher import Searcher
from tests.benchmarks import alignment

CONFIGS = Path(__file__).parents[2] / "configs/product"


@cache
def experiment(name):
    return plan(name, load_config(CONFIGS / f"{name}.toml", OPTIONS.faces))


def entries(shots):
    return [shot.entry for shot in shots]


def lfw_singles():
    return select(Selection(source=str(OPTIONS.faces / "lfw"), most_photos=1))


def yale_folds(align="auto"):
    """Each fold's model, and the probes of the people whom it has not seen."""
    runs = experiment("yale-b").runs
    for at, fold in enumerate(next(runs[recipe] for recipe in runs if recipe.align == align)):
        file, training_plan = OPTIONS.work / f"{align}-{at}.npz", fold.model
        if not file.exists():
            textures = entries(training_plan.textures)
            morf_dist.train(entries(training_plan.lit), file, textures=textures, align=align)
        yield file, fold.probes


@contextmanager
def searcher(photos, model, executor, **settings):
    with tempfile.TemporaryDirectory() as folder:
        cluster = "none" if isinstance(executor, InProcess) else "local"
        morf_dist.enroll(photos, folder, model=model, images=False, cluster=cluster, **settings)
        with Searcher(Gallery.open(folder), executor) as opened:
            yield opened


def trials(photos, probes, model=None, **settings):
    with connect("local", None) as ray, searcher(photos, model, ray, **settings) as pool:
        return list(pool.trials(probes, top_k=2))


def columns(rows):
    """Whether each probe's best candidate is right, its score, and its best as a stranger."""
    right = [bool(t.result.candidates) and t.result.candidates[0].subject == t.truth for t in rows]
    scores = [(t.result.score, t.as_stranger.score) for t in rows]
    return np.array(right), *np.nan_to_num(np.array(scores, float), nan=-1e9).T


def rates(right, scores, strangers):
    return np.array([right.mean(), (right & (scores > np.quantile(strangers, 0.99))).mean()]) * 100


def report(title, rows):
    table = columns(rows)
    rank1, open_set = rates(*table)
    named = 100 * np.mean([t.result.subject == t.truth for t in rows])
    strangers = 100 * np.mean([t.as_stranger.subject is not None for t in rows])
    print(
        f"{title}: rank-1 {rank1:.2f} ({(~table[0]).sum()} errors of {len(rows)}, "
        f"{sum(bool(t.result.error) for t in rows)} rejected), open-set {open_set:.1f}, "
        f"named {named:.1f}, strangers named {strangers:.2f}",
        flush=True,
    )


def changed(shots, change):
    random = np.random.default_rng(0)
    return [
        replace(entry, data=encode(change(decode(entry.read()), random)[0], "PNG"), stamp="")
        for entry in entries(shots)
    ]


def yale_b(title, gallery=None, probes=None, align="auto", **settings):
    photos = changed(experiment("yale-b").gallery, gallery or alignment.untouched)
    rows = []
    for model, shots in yale_folds(align):
        faces = changed(shots, probes or alignment.untouched)
        rows += trials(photos, faces, model, align=align, **settings)
    report(title, rows)


def blocks_by_command():
    """`--matcher blocks --align none` with and without relighting, through the commands."""

    def morf(*words):
        command = [sys.executable, "-m", "morf_dist", *map(str, words), "--cluster", "local"]
        return subprocess.check_output(command, text=True, timeout=600)

    def table(path, shots):
        path.write_text("subject,path\n" + "".join(f"{s.subject},{s.path}\n" for s in shots))
        return path

    for relight in ("morf-log", "morf", "none"):
        right = []
        for model, probes in yale_folds("none"):
            with tempfile.TemporaryDirectory() as scratch:
                gallery, file = Path(scratch, "gallery"), Path(scratch, "photos.csv")
                settings = ("--matcher", "blocks", "--align", "none", "--relight", relight)
                photos = table(file, experiment("yale-b").gallery)
                morf("enroll", photos, gallery, "--model", model, *settings)
                records = morf("identify", gallery, table(file, probes)).splitlines()
            bests = [json.loads(record)["candidates"][0]["subject"] for record in records]
            right += [best == shot.subject for best, shot in zip(bests, probes, strict=True)]
        print(f"blocks, {relight}: {right.count(False)} errors of {len(right)}", flush=True)


def dlib_yale_b():
    """dlib's detector misses harshly lit faces, so it is given the set's own alignment."""

    def chip_of(crop):
        return cut_face(crop, resizing((HEIGHT, WIDTH), crop.shape)).chip

    yale = experiment("yale-b")
    print(f"Yale B, dlib: {rates(*dlib_columns(yale.gallery, yale.probes, chip_of)).round(2)}")


def dlib_columns(gallery, probes, chip_of):
    """The dlib pipeline: its detector, landmarks, chip and network, and the nearest neighbour."""

    def embed(shots):
        chips = [chip_of(alignment.read(shot.path)) for shot in shots]
        found = np.array([chip is not None for chip in chips])
        vectors = np.full((len(chips), 128), np.nan, np.float32)
        vectors[found] = resnet_embeddings(np.array([c for c in chips if c is not None]))
        return vectors

    known, names = embed(gallery), np.array([shot.subject for shot in gallery])
    scores = np.array([-np.linalg.norm(known - vector, axis=1) for vector in embed(probes)])
    scores = np.nan_to_num(scores, nan=-1e9)
    mated = np.array([shot.subject for shot in probes])[:, None] == names
    own, others = np.where(mated, scores, -1e9).max(1), np.where(mated, -1e9, scores).max(1)
    return own > others, own, others


def ordinary():
    for name in ("yale-a", "orl", "lfw"):
        gallery, probes = experiment(name).gallery, experiment(name).probes
        rows = trials(entries(gallery), entries(probes))
        report(name, rows)
        ours, theirs = columns(rows), dlib_columns(gallery, probes, alignment.dlib_chip_cutter())
        names = np.array([shot.subject for shot in probes])
        people = [np.flatnonzero(names == each) for each in np.unique(names)]
        gaps, random = [], np.random.default_rng(0)
        for _ in range(2000):
            drawn = np.concatenate(
                [people[i] for i in random.integers(len(people), size=len(people))]
            )
            gaps.append(rates(*(c[drawn] for c in ours)) - rates(*(c[drawn] for c in theirs)))
        low, high = np.percentile(gaps, [2.5, 97.5], axis=0).round(2)
        print(
            f"  dlib: rank-1, open-set {rates(*theirs).round(2)}; ours less dlib's {low} to {high}"
        )


def small_galleries(title, folds, gallery, size, draws, each):
    """Strangers and enrolled people against random galleries of `size`, in this process."""
    random, strangers, known = np.random.default_rng(size), [], []
    for model, probes in folds:
        for _ in range(draws):
            photos = [gallery[at] for at in random.permutation(len(gallery))[:size]]
            names = {shot.subject for shot in photos}
            shuffled = [probes[at] for at in random.permutation(len(probes))]
            outside = [shot for shot in shuffled if shot.subject not in names][:each]
            inside = [shot for shot in shuffled if shot.subject in names][: each // 4]
            with searcher(entries(photos), model, InProcess()) as pool:
                strangers += [r.subject is not None for r in pool.identify(entries(outside))]
                results = zip(inside, pool.identify(entries(inside)), strict=True)
                known += [result.subject == shot.subject for shot, result in results]
    print(
        f"{title}, galleries of {size}: strangers named {100 * np.mean(strangers):.2f} of "
        f"{len(strangers)}, enrolled named {100 * np.mean(known):.1f} of {len(known)}",
        flush=True,
    )


def strangers():
    yale, lfw = experiment("yale-b"), experiment("lfw")
    for size in (1, 5):
        small_galleries("Yale B", yale_folds(), yale.gallery, size, draws=25, each=40)
    for size, draws, each in ((1, 50, 40), (5, 50, 40), (100, 8, 250)):
        small_galleries("LFW", [(None, lfw.probes)], lfw.gallery, size, draws, each)
    unseen = [shot for shot in lfw_singles() if shot.subject not in default_model().trained_on]
    photos = [*lfw.gallery, *unseen][:2000]
    report(f"LFW among {len(photos)}", trials(entries(photos), entries(lfw.probes)))


def enrolment_photos():
    lfw = experiment("lfw")
    last = {shot.subject: shot for shot in lfw.probes}
    second = [shot for shot in lfw.probes if shot is not last[shot.subject]]
    third = entries(last[shot.subject] for shot in second)
    report("LFW, third photo against the first", trials(entries(lfw.gallery), third))
    report("LFW, third against first and second", trials(entries([*lfw.gallery, *second]), third))

    yale, people = experiment("yale-b"), {}
    for shot in yale.probes:
        people.setdefault(shot.subject, []).append(shot)
    for light in ((35, 15), (-70, 0), (110, 15)):
        chosen = [
            own[nearest(np.array([shot.light for shot in own]), np.array(light))[0]]
            for own in people.values()
        ]
        rows = []
        for model, probes in yale_folds():
            sample = entries(shot for shot in probes[::4] if shot not in chosen)
            with tempfile.TemporaryDirectory() as folder:
                done = morf_dist.enroll(entries(chosen), folder, model=model, images=False)
                if done.people:
                    with Searcher(Gallery.open(folder), InProcess()) as pool:
                        names = set(pool.gallery.names())
                        rows += pool.trials(e for e in sample if e.subject in names)
        print(f"Yale B enrolled under {light}: {len(done.rejects)} of 38 photos rejected")
        if rows:
            report("  the others' probes", rows)


PARTS = {
    "yale-b": lambda: yale_b("Yale B"),
    "aligned": lambda: yale_b("Yale B, --align none", align="none"),
    "blocks": blocks_by_command,
    "dlib": dlib_yale_b,
    "cut-48": lambda: yale_b("Yale B, cut, 48 px", alignment.cut_48, alignment.cut_48),
    "tight-32": lambda: yale_b("Yale B, tight, 32 px", alignment.tight_32, alignment.tight_32),
    "frames": lambda: yale_b("Yale B in frames", probes=alignment.in_frame),
    "ordinary": ordinary,
    "strangers": strangers,
    "enrolment-photos": enrolment_photos,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path, help="the folder of face sets")
    parser.add_argument("pictures", type=Path, help="a folder of pictures without faces")
    parser.add_argument("work", type=Path, help="where fold models are kept")
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    OPTIONS = alignment.OPTIONS = parser.parse_args()
    with connect("local", None):
        for part in OPTIONS.parts:
            PARTS[part]()
