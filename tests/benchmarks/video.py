"""Measures video identification for docs/streams.md.

python -m tests.benchmarks.video speed [--seconds S] [--faces N]
python -m tests.benchmarks.video strangers FACES [--people N] [--fpir RATE]
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import morf_dist
from tests.streams.films import background, face, film, scene

RATE = 25
SIZE = (1920, 1080)
FACE = (100, 114)
ENROLLED = 100
SECONDS_TO_PASS = 4


def hall(seconds, faces):
    """Noisy colour frames in which `faces` people at a time walk by; every other is enrolled."""
    random = np.random.default_rng(0)
    texture = cv2.resize(random.normal(0, 12, (135, 240)), SIZE, interpolation=cv2.INTER_CUBIC)
    wall = (background(*SIZE) + texture).clip(0, 255).astype(np.uint8)
    grain = [random.normal(0, 3, SIZE[::-1]).astype(np.int16) for _ in range(7)]
    for number in range(seconds * RATE):
        placed = []
        for lane in range(faces):
            turn, along = divmod(number / RATE / SECONDS_TO_PASS + lane / faces, 1)
            order = int(turn) * faces + lane
            person = order % ENROLLED + ENROLLED * (order % 2)
            picture = cv2.resize(face(person, (order * 37 % 90 - 45, 10)), FACE)
            top = 40 + lane * (SIZE[1] - 200) / faces + 8 * np.sin(number / 3)
            placed.append((picture, 300 + 1200 * along, top))
        grey = cv2.add(scene(*placed, behind=wall), grain[number % 7], dtype=cv2.CV_8U)
        yield cv2.merge([grey, cv2.convertScaleAbs(grey, alpha=0.9), grey // 4 * 3])


def speed(folder, options):
    """The whole command, with its start-up."""
    photos = {f"person-{person}": scene((face(person), 100, 30)) for person in range(ENROLLED)}
    morf_dist.enroll(photos, folder / "gallery", cluster="none")
    encoder = {"preset": "superfast", "b": "8M"}
    video = film(folder / "hall.mp4", hall(options.seconds, options.faces), RATE, encoder=encoder)
    command = [sys.executable, "-m", "morf_dist", "identify", folder / "gallery", video]
    start = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    results, frames = [json.loads(line) for line in output.splitlines()], options.seconds * RATE
    print(f"{frames} frames of {Path(video).stat().st_size * 8e-6 / options.seconds:.1f} Mbit/s")
    print(f"{frames / wall:.1f} frames a second, start-up included")
    print(f"{1000 * (used.ru_utime + used.ru_stime) / frames:.1f} ms of CPU time a frame")
    print(f"{len(results)} looks at {len({result['track'] for result in results})} tracks")
    print(f"{len({result['subject'] for result in results} - {None})} people named")


def passage(paths, random):
    """Someone comes closer for four seconds, at five frames a second, as each photo in turn."""
    photos = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths]
    for along in np.arange(20) / 20:
        photo = photos[int(along * len(photos))]
        middle = np.array(photo.shape[::-1]) / 2
        motion = cv2.getRotationMatrix2D(middle, random.normal(0, 3), 0.6 + 0.5 * along)
        motion[:, 2] += (90 + 76 * along, 96 + random.normal(0, 2)) - middle
        frame = cv2.warpAffine(photo, motion, (256, 192), borderValue=90)
        yield (frame + random.normal(0, 3, frame.shape)).clip(0, 255).astype(np.uint8)


def strangers(folder, options):
    """LFW people with three photos. Enrolled people pass by as their other two."""
    albums = [sorted(person.glob("*.jpg")) for person in sorted(options.faces.glob("lfw/*/"))]
    albums = [album for album in albums if len(album) == 3]
    known, unknown = albums[:ENROLLED], albums[ENROLLED:][: options.people]
    gallery, random = folder / "gallery", np.random.default_rng(0)
    photos = {album[0].parent.name: album[0] for album in known}
    morf_dist.enroll(photos, gallery, main_face=True, cluster="none")
    with morf_dist.open_gallery(gallery, cluster="none") as opened:

        def names(probes):
            return {each.subject for each in opened.identify(probes, fpir=options.fpir)} - {None}

        def passing(paths):
            return names(film(folder / "passage.mp4", passage(paths, random), 5))

        for kind, ask in ("one photo", lambda paths: names(paths[:1])), ("a passage", passing):
            wrong = sum(bool(ask(album)) for album in unknown)
            right = sum(ask(album[1:]) == {album[0].parent.name} for album in known)
            print(
                f"From {kind}: {wrong} of {len(unknown)} strangers got a name, and "
                f"{right} of {len(known)} enrolled people their own and no other"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(required=True)
    part = parts.add_parser("speed")
    part.set_defaults(run=speed)
    part.add_argument("--seconds", type=int, default=30)
    part.add_argument("--faces", type=int, default=3)
    part = parts.add_parser("strangers")
    part.set_defaults(run=strangers)
    part.add_argument("faces", type=Path)
    part.add_argument("--people", type=int)
    part.add_argument("--fpir", type=float, default=0.01)
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        chosen.run(Path(scratch), chosen)
