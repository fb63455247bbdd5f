"""Measures quality for docs/quality.md.

python -m tests.benchmarks.quality misses FACES [--network NAME]
python -m tests.benchmarks.quality rejected FACES
"""

import argparse
import csv
import tempfile
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

import morf_dist
from morf_dist.core.errors import Rejected
from morf_dist.core.lights import obliquity
from morf_dist.core.model import default_model
from morf_dist.faces.alignment import main_face
from morf_dist.faces.quality import USABLE, require_usable
from morf_dist.inputs.decoding import decode
from morf_dist.inputs.sources import Entry
from morf_dist.training.photos import light_of


def spoiled(photo, random):
    """An LFW photo with blur, noise or a square in front, of a strength from none to heavy."""
    kind, strength = random.integers(3), random.uniform(0.01, 1)
    if kind == 0:
        return cv2.GaussianBlur(photo, (0, 0), 6 * strength)
    if kind == 1:
        return (photo + random.normal(0, 60 * strength, photo.shape)).clip(0, 255).astype(np.uint8)
    left, top = (random.uniform(95, 155, 2) - 40 * strength).astype(int)
    side, covered = int(80 * strength), photo.copy()
    covered[top : top + side, left : left + side] = random.integers(256)
    return covered


def lfw_albums(faces):
    """The photos of each person whom the network has not learned from."""
    people, seen = sorted(faces.glob("lfw/*/")), set(default_model().trained_on)
    return {each.name: sorted(each.glob("*.jpg")) for each in people if each.name not in seen}


def misses(options):
    """A miss is a probe with a face whose best candidate is someone else."""
    albums = {name: own for name, own in lfw_albums(options.faces).items() if len(own) > 1}
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        gallery, first = Path(folder, "gallery"), {name: own[0] for name, own in albums.items()}
        morf_dist.enroll(first, gallery, network=options.network, main_face=True, cluster="none")
        enrolled = morf_dist.subjects(gallery)
        probes = [(name, path) for name in enrolled for path in albums[name][1:]]

        def outcomes(photos):
            """Each probe's quality, or NaN if it has no face, and whether it was missed."""
            results = morf_dist.identify(gallery, photos, top_k=1, cluster="none")
            return np.array(
                [
                    (np.nan, 1)
                    if each.error
                    else (each.quality, each.candidates[0].subject != name)
                    for each, (name, _) in zip(results, probes, strict=True)
                ]
            )

        plain = outcomes([path for _, path in probes])
        poor = outcomes([spoiled(decode(path.read_bytes()), random) for _, path in probes])
    print(f"{len(probes)} probes among {len(enrolled)} people")
    for share in 0, 0.25, 0.5, 1:
        rows = np.where(random.random((len(plain), 1)) < share, poor, plain)
        rows = rows[~np.isnan(rows[:, 0])]
        missed, tenth = rows[np.argsort(rows[:, 0], kind="stable"), 1], len(rows) // 10
        print(
            f"{share:.0%} spoiled: {len(rows)} with a face, {missed.sum():.0f} misses; "
            f"{missed[tenth:].sum():.0f} without the worst {tenth}"
        )
    both = np.vstack([plain, poor])
    for low, high in pairwise((0, USABLE, 0.5, 0.8, 0.9, 1.001)):
        band = both[(low <= both[:, 0]) & (both[:, 0] < high), 1]
        print(f"Quality {low:.2f} to {high:.2f}: {len(band)} probes, {band.mean():.1%} missed")


def groups_and_photos(faces):
    for album in lfw_albums(faces).values():
        yield ["LFW"], decode(album[0].read_bytes())
    for path in sorted(faces.glob("yale_b/*/*A[+-]*.pgm")):
        angle = obliquity(np.array(light_of(Entry(str(path)))))
        subset = 1 + np.searchsorted((12, 25.5, 52, 78), angle)
        photo = decode(path.read_bytes())
        yield [f"Yale B, subset {subset}"], photo
        if subset < 4:
            small = cv2.resize(photo, (32, 32), interpolation=cv2.INTER_AREA)
            yield ["Yale B, subsets 1 to 3 at 32 pixels"], small
    with (faces / "fairface/test.csv").open() as table:
        for row in csv.DictReader(table):
            groups = [f"FairFace, {column} {row[column]}" for column in ("race", "gender", "age")]
            yield ["FairFace", *groups], decode((faces / "fairface" / row["path"]).read_bytes())


def rejected(options):
    """Of the photos in which a face is found, how many are too poor to enrol, and why."""
    verdicts = defaultdict(Counter)
    for groups, photo in groups_and_photos(options.faces):
        verdict = None
        try:
            require_usable(main_face(photo, "auto"))
        except Rejected as error:
            verdict = str(error).partition("the face is ")[2]
        for group in groups if verdict != "" else ():
            verdicts[group][verdict] += 1
    for group, counts in sorted(verdicts.items()):
        total, usable = counts.total(), counts.pop(None, 0)
        print(f"{group}: {total - usable} of {total}, {1 - usable / total:.1%}", dict(counts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["misses", "rejected"])
    parser.add_argument("faces", type=Path)
    parser.add_argument("--network", default="dlib")
    chosen = parser.parse_args()
    {"misses": misses, "rejected": rejected}[chosen.part](chosen)
