"""What the gallery itself costs: a finished enrolment run again, a small gallery, and a long log.

python -m tests.benchmarks.gallery rerun|small|log [COUNT]
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.snapshot import Change, SegmentInfo


@contextmanager
def timed(label):
    """Prints processor time, that of finished child processes included, and wall time."""
    cpu, wall = sum(os.times()[:4]), time.perf_counter()
    yield
    cpu, wall = sum(os.times()[:4]) - cpu, time.perf_counter() - wall
    print(f"{label}: {cpu:.2f} s of CPU, {wall:.2f} s in all", flush=True)


def morf(*arguments):
    command = [sys.executable, "-m", "morf_dist", *map(str, arguments)]
    subprocess.run(command, check=True, timeout=3600)


def enrol(folder, *options):
    morf(
        "enroll", folder / "photos", folder / "gallery", "--align", "none", "--no-images", *options
    )


def open_afresh(label, folder, then):
    program = (
        "from morf_dist.gallery.gallery import Gallery;"
        f"gallery = Gallery.open({str(folder / 'gallery')!r}); {then}"
    )
    with timed(label):
        subprocess.run([sys.executable, "-c", program], check=True, timeout=600)


def rerun(folder, people=10_000):
    morf("synth", people, folder / "photos")
    for label in ("first run", "rerun"):
        with timed(label):
            enrol(folder, "--cluster", "none")
    gallery = Gallery.open(folder / "gallery")
    with timed("load every segment ten times"):
        for info in 10 * list(gallery.snapshot().segments.values()):
            gallery.read(info)
    with timed("find one person by name"):
        gallery.directory()


def small(folder, people=100):
    morf("synth", people, folder / "photos")
    enrol(folder)
    load = "gallery.model; [gallery.read(info) for info in gallery.snapshot().segments.values()]"
    open_afresh("start Python, open, load the model and every segment", folder, load)


def log(folder, commits=30_000):
    """Each commit lists one more segment, as single enrolments do. The segments are not written."""
    morf("synth", 1, folder / "photos")
    enrol(folder)
    gallery = Gallery.open(folder / "gallery")
    with timed(f"{commits} commits"):
        for number in range(commits):
            key = f"{number:044}"
            gallery.commit(gallery.snapshot(), Change({key: SegmentInfo(key, 1, 1, 2**31)}))
    size = sum(path.stat().st_size for path in folder.glob("gallery/log/*/zarr.json"))
    print(f"manifests: {size / 1e6:.0f} MB")
    open_afresh("start Python and open the latest version", folder, "gallery.snapshot()")
    with timed("poll 1,000 times"):
        for _ in range(1000):
            gallery.snapshot()


if __name__ == "__main__":
    benchmark = {"rerun": rerun, "small": small, "log": log}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as temporary:
        benchmark(Path(temporary), *map(int, sys.argv[2:]))
