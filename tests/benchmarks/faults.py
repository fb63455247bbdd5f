"""Kills enrol, remove and optimize at random moments, and checks the gallery after each kill.

python -m tests.benchmarks.faults --kills 50
"""

import argparse
import itertools
import os
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.health import check
from morf_dist.gallery.purge import UNFINISHED
from tests.gallery.crashes import PROCESSES, optimize_at, remove_at
from tests.gallery.kit import contents, enrol, expected, files, put, traces


def fault_run(folder, kills, people, seed=0):
    """Gives the number of kills that struck each job while it was running."""
    chance, seeds = random.Random(seed), itertools.count()
    source, store = folder / "photos", folder / "gallery"
    photos, seconds, struck = {}, {}, Counter()

    def add(names):
        for name in names:
            photos.setdefault(name, []).append(next(seeds))
            put(source, {f"{name}/{photos[name][-1]}.pgm": photos[name][-1]})

    def newcomers():
        return [f"Person {next(seeds):06}" for _ in range(people)]

    def strike(kind, job, *args):
        """The first run of each job is timed, and later ones are killed within about that time."""
        before, after = contents(store), expected(**photos)
        delay = chance.uniform(0, seconds[kind]) if kind in seconds else None
        took = run(delay, job, args)
        if took:
            seconds[kind] = took
        else:
            struck[kind] += 1
            between = contents(store)
            assert set(check(Gallery.open(store)).problems) <= {UNFINISHED}
            for name in {*before, *between}:
                assert between.get(name) in (before.get(name), after.get(name)), name
            job(*args)
        assert contents(store) == after

    def rounds():
        while True:
            add([*chance.sample(sorted(photos), people // 4), *newcomers()])
            yield "enrol", enrol_in_full, source, store
            gone = {name: photos.pop(name) for name in chance.sample(sorted(photos), people // 2)}
            yield "remove", remove_at, store, *gone
            blobs = [b"".join(files(store).values())]
            for name, numbers in gone.items():
                assert not any(traces(blobs, name, number) for number in numbers), name
                shutil.rmtree(source / name)
            yield "optimize", optimize_at, store
            assert check(Gallery.open(store)).leftovers == 0

    add(newcomers())
    enrol_in_full(source, store)
    jobs = rounds()
    while struck.total() < kills:
        strike(*next(jobs))
    return struck


def enrol_in_full(source, store):
    enrol(source, store, lights=4)


def run(delay, job, args):
    """Kills the job `delay` seconds after it begins. Gives its duration if it ended first."""
    here, there = PROCESSES.Pipe()
    process = PROCESSES.Process(target=begin, args=(there, job, args))
    process.start()
    assert here.poll(60)
    start = time.monotonic()
    process.join(600 if delay is None else delay)
    process.kill()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return None if process.exitcode else time.monotonic() - start


def begin(pipe, job, args):
    pipe.send("begun")
    job(*args)
    os._exit(0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--people", type=int, default=24, help="enrolled in each round")
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as temporary:
        result = fault_run(Path(temporary), **vars(parser.parse_args()))
    print(f"{result.total()} kills, {dict(result)}: nobody was lost, doubled or left behind")
