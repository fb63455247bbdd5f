"""The load run of docs/service.md: `morf serve` against `morf identify`, then under change.

python -m tests.benchmarks.service_load [--minutes 10] [--seconds 30] [--faces FOLDER]
"""

import argparse
import asyncio
import csv
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median

import aiohttp
import psutil

import morf_dist
from morf_dist.core.lights import light_grid
from tests.service.servers import bearer, morf_serve, photo

PROBES, BATCH, IN_FLIGHT = 256, 32, 128
CLEAR_MARGIN = 2.0
"""Scores move a little as people come and go, so only clear answers have to stay."""
VISITORS_AT_ONCE = 5
LEAST_SHARE, MOST_GROWTH = 0.8, 0.05


def faces(folder, people):
    """Photos to enrol by name, and the bytes of probes."""
    if folder:
        albums = (sorted(person.iterdir()) for person in sorted(folder.iterdir()))
        albums = [album for album in albums if len(album) > 1][:people]
        probes = [file.read_bytes() for album in albums for file in album[1:]]
        return {album[0].parent.name: album[0] for album in albums}, probes[:PROBES]
    lights = itertools.cycle(map(tuple, light_grid(17, "paper").tolist()))
    probes = [photo(number % people, next(lights)) for number in range(PROBES)]
    return {f"resident {person}": photo(person) for person in range(people)}, probes


def processes(process):
    return [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]


class Meter:
    """Images a second, and CPU time an image over all the processes of a command."""

    def __init__(self, process):
        self._process, self._start = process, None
        self.images = 0

    def start(self):
        self._start = self._now()

    def read(self):
        images, wall, cpu = (b - a for a, b in zip(self._start, self._now(), strict=True))
        return images / wall, 1000 * cpu / images

    def _now(self):
        cpu = sum(sum(each.cpu_times()[:4]) for each in processes(self._process))
        return self.images, time.monotonic(), cpu


def run_command(gallery, probes, work, seconds):
    """The command's record for each probe, and its speed once it is warm."""
    for number, data in enumerate(probes):
        (work / f"{number}.img").write_bytes(data)
    with (work / "probes.csv").open("w", newline="") as table:
        rows = ([f"{number % len(probes)}.img"] for number in range(200_000))
        csv.writer(table).writerows([["path"], *rows])
    arguments = ["identify", gallery, work / "probes.csv", "--cluster", "local"]
    with subprocess.Popen(
        [sys.executable, "-m", "morf_dist", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            records = list(map(json.loads, itertools.islice(process.stdout, 2 * len(probes))))
            meter, end = Meter(process), time.monotonic() + seconds
            meter.start()
            while time.monotonic() < end and process.stdout.readline():
                meter.images += 1
            return records[: len(probes)], meter.read()
        finally:
            process.terminate()
            process.communicate()


class Load:
    def __init__(self, server, session, probes, records):
        self._server, self._session = server, session
        self._probes, self._records = probes, records
        self._turn = itertools.cycle(range(len(probes)))
        self._erased_at = {}
        self._changing = self._running = False
        self.meter, self.tally = Meter(server.process), Counter()

    async def single(self):
        while self._running:
            number, sent = next(self._turn), time.monotonic()
            if answer := await self._call("POST", "/identify", self._probes[number]):
                self._check(number, answer, sent)

    async def batch(self):
        while self._running:
            numbers, form = list(itertools.islice(self._turn, BATCH)), aiohttp.FormData()
            for number in numbers:
                form.add_field("images", self._probes[number], filename=str(number))
            sent = time.monotonic()
            if reply := await self._call("POST", "/identify/batch", form):
                for number, answer in zip(numbers, reply["answers"], strict=True):
                    self._check(number, answer, sent)

    async def stream(self):
        async with self._session.ws_connect("/identify/stream") as socket:
            unanswered = []
            while self._running or unanswered:
                while self._running and len(unanswered) < BATCH:
                    unanswered.append((next(self._turn), time.monotonic()))
                    await socket.send_bytes(self._probes[unanswered[-1][0]])
                number, sent = unanswered.pop(0)
                self._check(number, await socket.receive_json(timeout=300), sent)

    async def visitors(self):
        """Each is enrolled, must be named at once, and is removed a few visitors later."""
        self._changing = True
        for person in itertools.takewhile(lambda _: self._running, itertools.count(10**6)):
            name, gone = f"visitor {person}", f"visitor {person - VISITORS_AT_ONCE}"
            await self._call("POST", "/people", photo(person), subject=name)
            self.tally["enrolments"] += 1
            self.tally["wrong answers"] += (await self._best(person))[0] != name
            if person >= 10**6 + VISITORS_AT_ONCE:
                await self._call("DELETE", "/people", subject=gone)
                self._erased_at[gone] = time.monotonic()
                self.tally["removals"] += 1
                self.tally["wrong answers"] += gone in await self._best(person - VISITORS_AT_ONCE)

    async def during(self, watch, clients):
        """What `watch` gives, with the clients at work meanwhile."""
        self._running = True
        async with asyncio.TaskGroup() as group:
            for client in clients:
                group.create_task(client())
            outcome = await watch
            self._running = False
        return outcome

    async def speed(self, seconds):
        warm = self.meter.images + 2 * len(self._probes)
        while self.meter.images < warm:
            await asyncio.sleep(0.05)
        self.meter.start()
        await asyncio.sleep(seconds)
        return self.meter.read()

    async def memory(self, minutes):
        samples = []
        for sample in range(1, 21):
            await asyncio.sleep(3 * minutes)
            samples.append(await asyncio.to_thread(megabytes, self._server.process))
            print(f"{sample * minutes / 20:5.1f} min  {samples[-1]:5.0f} MB  {dict(self.tally)}")
        return samples

    async def _best(self, person):
        answer = await self._call("POST", "/identify", photo(person))
        return (answer and names(answer["results"][0])) or [None]

    async def _call(self, method, path, body=None, **query):
        async with self._session.request(method, path, data=body, params=query) as response:
            if response.ok:
                return await response.json()
            self.tally["5xx" if response.status >= 500 else "4xx"] += 1
            print(method, path, response.status, await response.text())
            return None

    def _check(self, number, answer, sent):
        [result], own = answer["results"], self._records[number]
        right = result["box"] == own["box"]
        right &= all(self._erased_at.get(name, sent) >= sent for name in names(result))
        if not self._changing or (own["subject"] and lead(own) > CLEAR_MARGIN):
            right &= (result["subject"], names(result)[:1]) == (own["subject"], names(own)[:1])
            self.tally["names checked"] += 1
        self.tally["wrong answers"] += not right
        self.tally["answers"] += 1
        self.meter.images += 1


def names(result):
    return [candidate["subject"] for candidate in result["candidates"]]


def lead(result):
    return result["score"] - max(result["threshold"], result["candidates"][1]["score"])


def megabytes(process):
    """Proportional set size, which counts shared pages once."""
    total = 0
    for each in processes(process):
        with suppress(psutil.NoSuchProcess):
            total += each.memory_full_info().pss
    return total / 1e6


async def run_service(server, probes, records, command_speed, options):
    async with aiohttp.ClientSession(
        server.url, headers=bearer(server.token), connector=aiohttp.TCPConnector(limit=0)
    ) as session:
        load, shares = Load(server, session, probes, records), []
        for client, images in (load.batch, BATCH), (load.stream, BATCH), (load.single, 1):
            speed = await load.during(load.speed(options.seconds), [client] * (IN_FLIGHT // images))
            shares.append(report(client.__name__, speed, command_speed))
        mixed = [load.visitors, load.batch, load.stream, *[load.single] * BATCH]
        samples = await load.during(load.memory(options.minutes), mixed)
    growth = median(samples[15:]) / median(samples[5:10]) - 1
    print(f"Memory from the second quarter to the last: {growth:+.1%}")
    faults = {kind: load.tally[kind] for kind in ("wrong answers", "5xx", "4xx")}
    print(faults)
    return not any(faults.values()) and growth < MOST_GROWTH and min(shares) >= LEAST_SHARE


def report(label, speed, command_speed):
    share, by_cpu = speed[0] / command_speed[0], command_speed[1] / speed[1]
    print(f"{label:8} {speed[0]:6.1f}/s {share:5.0%}   {speed[1]:5.1f} ms CPU each {by_cpu:5.0%}")
    return share


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="of load with changes")
    parser.add_argument("--seconds", type=float, default=30, help="of each throughput measurement")
    parser.add_argument("--people", type=int, default=200)
    parser.add_argument("--faces", type=Path, help="a folder for each person; else synthetic ones")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    people, probes = faces(options.faces, options.people)
    with tempfile.TemporaryDirectory() as folder:
        gallery = Path(folder, "gallery")
        morf_dist.enroll(people, gallery)
        records, speed = run_command(gallery, probes, Path(folder), options.seconds)
        report("command", speed, speed)
        with morf_serve(gallery) as server:
            passed = asyncio.run(run_service(server, probes, records, speed, options))
    sys.exit(0 if passed else "A target was missed.")


if __name__ == "__main__":
    main()
