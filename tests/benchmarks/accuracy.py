"""Measures the default settings for docs/accuracy.md.

python -m tests.benchmarks.accuracy FACES PICTURES WORK [PART...] [--network edgeface]

Fold models are trained once, and the peers are run once; both are kept in WORK.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

import morf_dist
from morf_dist.core.lights import nearest
from morf_dist.evaluation.config import Selection, load_config
from morf_dist.evaluation.protocol import plan
from morf_dist.evaluation.selection import select
from morf_dist.execution.connect import connect
from morf_dist.execution.in_process import InProcess
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.decoding import encode
from morf_dist.search.searcher import Searcher
from tests.benchmarks import alignment, peers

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
        file, plan = OPTIONS.work / f"{align}-{at}.npz", fold.model
        if not file.exists():
            options = {"textures": entries(plan.textures), "cluster": OPTIONS.cluster}
            morf_dist.train(entries(plan.lit), file, align=align, **options)
        yield file, fold.probes


def chosen_network():
    return {"network": OPTIONS.network, "pixels": OPTIONS.pixels}


def enroll(photos, folder, **settings):
    """People are enrolled as the protocols say, whatever the checks of an enrolment would find."""
    settings = chosen_network() | {"images": False, "cluster": "none"} | settings
    return morf_dist.enroll(photos, folder, main_face=True, allow_conflicts=True, **settings)


@contextmanager
def searcher(photos, model, executor, **settings):
    with tempfile.TemporaryDirectory() as folder:
        enroll(photos, folder, model=model, **settings)
        with Searcher(Gallery.open(folder), executor) as opened:
            yield opened


def trials(photos, probes, model=None, **settings):
    with (
        connect(OPTIONS.cluster, None) as executor,
        searcher(photos, model, executor, **settings) as pool,
    ):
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
    return [change(alignment.read(shot.path), random)[0] for shot in shots]


def as_entries(shots, images):
    pairs = zip(entries(shots), images, strict=True)
    return [replace(entry, data=encode(image, "PPM"), stamp="") for entry, image in pairs]


def yale_b(
    title, gallery=alignment.untouched, probes=alignment.untouched, align="auto", **settings
):
    shots, rows = experiment("yale-b").gallery, []
    photos = as_entries(shots, changed(shots, gallery))
    for model, own in yale_folds(align):
        rows += trials(
            photos, as_entries(own, changed(own, probes)), model, align=align, **settings
        )
    report(title, rows)


def peer_columns(row, peer):
    """As `columns`, for one of PEERS on one of ROWS. It sees the very pictures that we do."""
    file, (name, gallery_change, probe_change) = OPTIONS.work / f"{peer}-{row}.npz", ROWS[row]
    if not file.exists():
        gallery, runs = experiment(name).gallery, experiment(name).runs
        folds = [fold.probes for fold in next(iter(runs.values()))]
        table = peers.nearest_neighbour(
            PEERS[peer](name),
            changed(gallery, gallery_change),
            [shot.subject for shot in gallery],
            (image for shots in folds for image in changed(shots, probe_change)),
            [shot.subject for shots in folds for shot in shots],
        )
        np.savez(file, *table)
    return tuple(np.load(file).values())


def report_peers():
    for row, (name, _, change) in ROWS.items():
        aligned = name == "yale-b" and change is not alignment.in_frame
        for peer in ("peer", "helped", *["aligned"] * aligned, *["dlib"] * (row == name)):
            table = peer_columns(row, peer)
            print(
                f"{row}, {peer}: {rates(*table).round(2)}, {(~table[0]).sum()} errors", flush=True
            )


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


def ordinary():
    for name in ("yale-a", "orl", "lfw"):
        probes = experiment(name).probes
        rows = trials(entries(experiment(name).gallery), entries(probes))
        report(name, rows)
        for peer in ("dlib",) if OPTIONS.network == "dlib" else ("peer", "helped"):
            low, high = paired_bootstrap(columns(rows), peer_columns(name, peer), probes).round(2)
            print(f"  rank-1 and open-set, ours less {peer}'s: from {low} to {high}", flush=True)


def paired_bootstrap(ours, theirs, probes):
    """The 95% interval of the differences in the two rates, over people drawn at random."""
    names = np.array([shot.subject for shot in probes])
    people = [np.flatnonzero(names == each) for each in np.unique(names)]
    gaps, random = [], np.random.default_rng(0)
    for _ in range(2000):
        drawn = np.concatenate([people[i] for i in random.integers(len(people), size=len(people))])
        gaps.append(rates(*(c[drawn] for c in ours)) - rates(*(c[drawn] for c in theirs)))
    return np.percentile(gaps, [2.5, 97.5], axis=0)


def rebuilt():
    """LFW, enrolled with another network and then rebuilt without its photos."""
    lfw, other = experiment("lfw"), "edgeface" if OPTIONS.network == "dlib" else "dlib"
    with tempfile.TemporaryDirectory() as folder, connect(OPTIONS.cluster, None) as executor:
        enroll(entries(lfw.gallery), f"{folder}/old", network=other, pixels=None)
        morf_dist.rebuild(f"{folder}/old", f"{folder}/new", **chosen_network(), cluster="none")
        with Searcher(Gallery.open(f"{folder}/new"), executor) as pool:
            report("LFW, rebuilt", list(pool.trials(entries(lfw.probes), top_k=2)))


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
                done = enroll(entries(chosen), folder, model=model)
                if done.people:
                    with Searcher(Gallery.open(folder), InProcess()) as pool:
                        names = set(pool.gallery.names())
                        rows += pool.trials(e for e in sample if e.subject in names)
        print(f"Yale B enrolled under {light}: {len(done.rejects)} of 38 photos rejected")
        if rows:
            report("  the others' probes", rows)


# The set of each row, and what is done to its enrolled photos and to its probes.
ROWS = {
    **{
        name: (name, alignment.untouched, alignment.untouched)
        for name in ("yale-a", "orl", "lfw", "yale-b")
    },
    "cut-48": ("yale-b", alignment.cut_48, alignment.cut_48),
    "tight-32": ("yale-b", alignment.tight_32, alignment.tight_32),
    "frames": ("yale-b", alignment.untouched, alignment.in_frame),
}
PEERS = {
    "peer": lambda _: peers.EdgeFacePeer(Path(os.environ["MORF_NETWORKS"])),
    "helped": lambda _: peers.HelpedPeer(Path(os.environ["MORF_NETWORKS"])),
    "aligned": lambda _: peers.AlignedPeer(Path(os.environ["MORF_NETWORKS"])),
    "dlib": lambda name: peers.DlibPeer(aligned=name == "yale-b"),
}
PARTS = {
    "peers": report_peers,
    **{
        row: partial(yale_b, row, *changes)
        for row, (name, *changes) in ROWS.items()
        if name == "yale-b"
    },
    "aligned": lambda: yale_b("Yale B, --align none", align="none"),
    "unrelit": lambda: yale_b("Yale B, --relight none", relight="none"),
    "network": lambda: yale_b("Yale B, the network alone", matcher="network"),
    "blocks": blocks_by_command,
    "ordinary": ordinary,
    "rebuilt": rebuilt,
    "enrolment-photos": enrolment_photos,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path, help="the folder of face sets")
    parser.add_argument("pictures", type=Path, help="a folder of pictures without faces")
    parser.add_argument("work", type=Path, help="where fold models are kept")
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--network", default="dlib")
    parser.add_argument("--pixels")
    parser.add_argument("--cluster", default="local")
    OPTIONS = alignment.OPTIONS = parser.parse_args()
    cv2.setNumThreads(1)
    with connect(OPTIONS.cluster, None):
        for part in OPTIONS.parts:
            PARTS[part]()
