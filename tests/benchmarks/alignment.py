"""Measures the face finder for docs/alignment.md.

python -m tests.benchmarks.alignment FACES PICTURES [PART...] [--every N]

The parts that identify with EdgeFace read edgeface_xs.onnx from the folder in MORF_NETWORKS.
"""

import argparse
import csv
import os
import re
import time
from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from morf_dist.core.errors import Rejected
from morf_dist.core.face import ARCFACE_FRAME
from morf_dist.core.geometry import apply, compose, resizing
from morf_dist.core.lights import obliquity
from morf_dist.core.onnx_runtime import session
from morf_dist.faces.alignment import find_faces, main_face, only_face
from morf_dist.matching.block_features import ShiftedBlocks, blocks_of, quantised_detail

GRID = np.array([(x, y) for x in np.linspace(8, 75, 4) for y in np.linspace(8, 87, 4)])


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def attempt(find, image):
    try:
        return find(image, "auto")
    except Rejected:
        return None


@cache
def pictures():
    paths = sorted(OPTIONS.pictures.glob("*.[pj][np]g"))
    return [read(path) for path in paths]


# Each of these returns a changed Yale B crop, and the map from its pixels to the original's.
def untouched(image, rng):
    return image, np.eye(2, 3)


def cut(image, margins, shape):
    left, top, right, bottom = np.round(margins * np.tile(image.shape[::-1], 2)).astype(int)
    part = image[top : image.shape[0] - bottom, left : image.shape[1] - right]
    back = resizing(shape, part.shape) + np.array([[0, 0, left], [0, 0, top]])
    return cv2.resize(part, shape[::-1], interpolation=cv2.INTER_AREA), back


def cut_48(image, rng):
    return cut(image, rng.uniform(0, 0.05, 4), (48, 42))


def tight_32(image, rng):
    return cut(image, np.array([0.04, 0.13, 0.04, 0.1]), (32, 32))


def in_frame(image, rng):
    frame = cv2.resize(pictures()[rng.integers(len(pictures()))], (640, 480))
    width = int(rng.uniform(48, 240))
    face, back = cut(image, np.zeros(4), (width * 8 // 7, width))
    top, left = rng.integers(np.subtract(frame.shape, face.shape))
    ramps = [np.minimum(np.arange(n) + 1, n - np.arange(n)) / (0.06 * width) for n in face.shape]
    mask = np.outer(*(np.minimum(ramp, 1) for ramp in ramps))
    region = frame[top : top + face.shape[0], left : left + width]
    region[:] = np.round(mask * face + (1 - mask) * region)
    return frame, compose(back, np.array([[1, 0, -left], [0, 1, -top]]))


def yale_b(change, change_gallery):
    """Drift is how far a probe's frame is from that of the frontal photo, in crop pixels."""
    rng = np.random.default_rng(0)
    frames, gallery, probes = [], [], []
    for person, folder in enumerate(sorted(OPTIONS.faces.glob("yale_b/yaleB*/"))):
        frontal = next(folder.glob("*A+000E+00.pgm"))
        image, back = change_gallery(read(frontal), rng)
        face = only_face(image, "auto")
        frames.append(apply(compose(back, face.transform), GRID))
        gallery.append(face.crop)
        probes += [(person, path) for path in sorted(folder.glob("*A*E*.pgm")) if path != frontal]
    blocks, rows = blocks_of(np.array(gallery)), []
    for person, path in probes[:: OPTIONS.every]:
        light = np.array(re.search(r"A([+-]\d+)E([+-]\d+)", path.name).groups(), float)
        subset = np.searchsorted([12, 25.5, 52, 78], obliquity(light)) + 1
        image, back = change(read(path), rng)
        drift, right = np.nan, False
        if face := attempt(main_face, image):
            frame = apply(compose(back, face.transform), GRID)
            drift = np.linalg.norm(frame - frames[person], axis=1).mean() / 2
            right = ShiftedBlocks(quantised_detail(face.crop)).correlate(blocks).argmax() == person
        rows.append((subset, drift, right))
    subsets, drifts, rights = np.array(rows).T
    for name, chosen in [*((n, subsets == n) for n in range(1, 6)), ("all", subsets > 0)]:
        found = drifts[chosen & (drifts < 15)]
        print(
            f"  {name}: found {len(found)} of {chosen.sum()}, drift {found.mean():.2f} "
            f"(99%: {np.percentile(found, 99):.2f}), "
            f"rank-1 without relighting {100 * rights[chosen].mean():.2f}"
        )


def photo_sets():
    """Each set's people, as lists of paths with the gallery photo first."""
    faces = OPTIONS.faces
    lfw = [sorted(folder.iterdir()) for folder in sorted(faces.glob("lfw/*/"))]
    yield "LFW", [paths for paths in lfw if len(paths) > 1][:: OPTIONS.every]
    yield "ORL", [sorted(folder.glob("*.pgm")) for folder in sorted(faces.glob("orl/*/"))]
    people = [sorted(faces.glob(f"yale_a/subject{n:02}.*")) for n in range(1, 16)]
    yield (
        "Yale A",
        [
            sorted(
                (p for p in paths if "noglasses" not in p.name),
                key=lambda p: "normal" not in p.name,
            )
            for paths in people
        ],
    )


@cache
def edgeface():
    return session(Path(os.environ["MORF_NETWORKS"], "edgeface_xs.onnx").read_bytes())


def embed(face):
    """EdgeFace's unit vector; zeros, which match nobody, if no face was found."""
    if face is None:
        return np.zeros(512)
    pixels = face.cut(ARCFACE_FRAME).transpose(2, 0, 1)[None].astype(np.float32) / 127.5 - 1
    vector = edgeface().run(None, {edgeface().get_inputs()[0].name: pixels})[0][0]
    return vector / np.linalg.norm(vector)


def identification(gallery, probes, people):
    """Rank-1, and the open-set rate at 1% false positives. `people` index the `gallery`."""
    scores = np.array(probes) @ np.array(gallery).T
    own = scores[np.arange(len(people)), people]
    scores[np.arange(len(people)), people] = -1
    best_other = scores.max(axis=1)
    right = own > best_other
    named = right & (own > np.quantile(best_other, 0.99))
    return f"rank-1 {100 * right.mean():.2f}, open-set {100 * named.mean():.2f}"


def photos(turns=(0,), only=None):
    """EdgeFace on the finder's landmarks. The gallery is upright, and the probes are turned."""
    for name, people in photo_sets():
        if only not in (None, name):
            continue
        gallery = [embed(attempt(main_face, read(paths[0]))) for paths in people]
        probes = [(person, read(path)) for person, paths in enumerate(people) for path in paths[1:]]
        refused = sum(attempt(only_face, read(paths[0])) is None for paths in people)
        print(f"  {name}: {refused} of {len(people)} refused for enrolment")
        for turn in turns:
            faces = [attempt(main_face, np.rot90(image, turn).copy()) for _, image in probes]
            result = identification(gallery, list(map(embed, faces)), [who for who, _ in probes])
            found = sum(face is not None for face in faces)
            print(f"    turned by {90 * turn}: found {found} of {len(faces)}, {result}")


def yale_b_network():
    gallery, probes, people = [], [], []
    for person, folder in enumerate(sorted(OPTIONS.faces.glob("yale_b/yaleB*/"))):
        frontal = next(folder.glob("*A+000E+00.pgm"))
        gallery.append(embed(main_face(read(frontal), "auto")))
        paths = [path for path in sorted(folder.glob("*A*E*.pgm")) if path != frontal]
        for path in paths[person % OPTIONS.every :: OPTIONS.every]:
            probes.append(embed(attempt(main_face, read(path))))
            people.append(person)
    print(f"  {identification(gallery, probes, people)}")


def fairface():
    """A face counts if it is upright and covers the middle, where the set puts its subject."""
    with (OPTIONS.faces / "fairface" / f"{OPTIONS.half}.csv").open() as table:
        rows = list(csv.DictReader(table))[:: OPTIONS.every]
    groups = defaultdict(list)
    for row in rows:
        image = cv2.imread(str(OPTIONS.faces / "fairface" / row["path"]), cv2.IMREAD_COLOR_RGB)
        found = False
        if face := attempt(main_face, image):
            left, top, right, bottom = face.box
            upright = face.transform[0, 0] > abs(face.transform[1, 0])
            found = upright and left < 112 < right and top < 112 < bottom
        for group in ("all", f"race {row['race']}", f"age {row['age']}"):
            groups[group].append(found)
    for group, found in sorted(groups.items()):
        print(f"  {group}: {100 * np.mean(found):.1f}% of {len(found)}")


def groups():
    """Scored LFW people, pasted on a picture without faces. Their faces are 100 pixels wide."""
    rng = np.random.default_rng(0)
    portraits = [paths[0] for paths in next(photo_sets())[1]]
    for height, width, least, most in (
        (2160, 3840, 40, 60),
        (4000, 6000, 40, 60),
        (2160, 3840, 30, 30),
    ):
        hits, false, seconds = [], 0, []
        for picture in pictures()[:: OPTIONS.every]:
            image, placed = cv2.resize(picture, (width, height)), []
            for top, left in product(range(100, height - 200, 500), range(100, width - 200, 600)):
                side = round(1.7 * rng.uniform(least, most))
                head = read(portraits[rng.integers(len(portraits))])[40:210, 40:210]
                head = cv2.resize(head, (side, side), interpolation=cv2.INTER_AREA)
                image[top : top + side, left : left + side] = head
                placed.append((left + side / 2, top + side / 2, side))
            colour, placed = np.dstack([image] * 3), np.array(placed)
            start = time.process_time()
            faces = find_faces(colour, "auto")
            seconds.append(time.process_time() - start)
            middles = np.array([apply(face.transform, GRID.mean(axis=0)) for face in faces])
            apart = np.abs(middles.reshape(-1, 1, 2) - placed[:, :2]).max(axis=2) / placed[:, 2]
            hits += list((apart < 0.2).any(axis=0))
            false += (apart > 0.5).all(axis=1).sum()
        print(
            f"  {width} x {height}, faces of {least} to {most}: {sum(hits)} of {len(hits)} found, "
            f"{false} false; {np.mean(seconds):.2f} s of CPU, at most {max(seconds):.2f}"
        )


def no_faces():
    rng = np.random.default_rng(0)
    for height, width, cuts in (
        (32, 32, 1000),
        (64, 64, 1000),
        (192, 168, 1000),
        (480, 640, 1000),
        (1080, 1920, 200),
        (2160, 3840, 100),
    ):
        count, false = cuts // OPTIONS.every, 0
        for _ in range(count):
            picture = pictures()[rng.integers(len(pictures()))]
            margins = rng.uniform(0, 0.4, 4) * rng.random()
            image = cut(picture[:, :: rng.choice((-1, 1))], margins, (height, width))[0]
            false += attempt(main_face, image) is not None
        print(f"  {width} x {height}: a face in {false} of {count}")


def speed():
    lfw = [read(path) for path in sorted(OPTIONS.faces.glob("lfw/*/*"))[:200]]
    frame = cv2.cvtColor(cv2.resize(pictures()[0], (1920, 1080)), cv2.COLOR_GRAY2RGB)
    frame[400:650, 300:550] = lfw[0][..., None]
    huge = cv2.resize(np.dstack([lfw[0]] * 3), (8000, 8000))[1000:7000]
    for name, find, images in (
        ("LFW, main_face", lambda image: attempt(main_face, image), lfw),
        ("LFW, only_face", lambda image: attempt(only_face, image), lfw),
        (
            "1080p, smallest=100",
            lambda image: find_faces(image, "auto", smallest=100),
            [frame] * 20,
        ),
        ("1080p", lambda image: find_faces(image, "auto"), [frame] * 20),
        ("48 MP, only_face", lambda image: only_face(image, "auto"), [huge] * 3),
    ):
        find(images[0])
        start = time.process_time()
        for image in images:
            find(image)
        print(f"  {name}: {1000 * (time.process_time() - start) / len(images):.1f} ms of CPU")


PARTS = {
    "yale-b": lambda: yale_b(untouched, untouched),
    "cut-48": lambda: yale_b(cut_48, cut_48),
    "tight-32": lambda: yale_b(tight_32, tight_32),
    "frames": lambda: yale_b(in_frame, untouched),
    "yale-b-network": yale_b_network,
    "photos": photos,
    "turned": lambda: photos(turns=range(4), only="LFW"),
    "fairface": fairface,
    "groups": groups,
    "no-faces": no_faces,
    "speed": speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path, help="the folder of face sets")
    parser.add_argument("pictures", type=Path, help="a folder of pictures without faces")
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--every", type=int, default=1, help="use only every Nth probe")
    parser.add_argument("--half", default="test", help="of FairFace; tune only on train")
    OPTIONS = parser.parse_args()
    cv2.setNumThreads(1)
    for part in OPTIONS.parts:
        print(part)
        PARTS[part]()
