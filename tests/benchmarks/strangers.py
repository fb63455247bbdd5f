"""Measures whom the default settings name wrongly, for docs/false-positives.md.

python -m tests.benchmarks.strangers FACES NETWORKS WORK [PART...]

WORK keeps the described photos, and holds the fold models of `tests.benchmarks.accuracy`.
"""

import argparse
import tempfile
from collections import defaultdict
from functools import cache, partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from morf_dist.calibration.normalisation import threshold_for
from morf_dist.core.geometry import apply
from morf_dist.core.model import Model, default_model
from morf_dist.faces.alignment import main_face
from morf_dist.inputs.sources import Entry, list_source
from morf_dist.networks.catalogue import network_file, open_network
from tests.benchmarks.shots import Bench, Relit, described

FRONTAL = "A+000E+00"
# In a mixed gallery, how many people are enrolled from such a photo.
MIXED = {"orl32": 30, "yale32": 10, "sunglasses": 1, "noise": 5}


def networks():
    return {
        "dlib": {"network": "dlib"},
        "edgeface": {"network": "edgeface"},
        "unknown": {"network": OPTIONS.networks / "mobilefacenet.onnx", "pixels": "imagenet"},
    }


def sunglasses(image, random):
    face, covered = main_face(image, "auto"), image.copy()
    left, right = np.rint(apply(face.transform, face.landmarks[5:7])).astype(int).tolist()
    width = np.hypot(*np.subtract(left, right))
    for eye in left, right:
        cv2.ellipse(covered, eye, (int(0.42 * width), int(0.3 * width)), 0, 0, 360, (15,) * 3, -1)
    return cv2.line(covered, left, right, (15,) * 3, 3)


def noise(image, random):
    return np.clip(image + random.normal(0, 25, image.shape), 0, 255).astype(np.uint8)


def tight_32(margins, image, random):
    left, top, right, bottom = np.rint(margins * np.tile(image.shape[1::-1], 2)).astype(int)
    return cv2.resize(image[top:-bottom, left:-right], (32, 32), interpolation=cv2.INTER_AREA)


def listed(name):
    return [e for e in list_source(OPTIONS.faces / name, labelled=True) if isinstance(e, Entry)]


def by_person(items):
    people = defaultdict(list)
    for item in items:
        people[item.subject].append(item)
    return people


def lfw_singles():
    people = by_person(listed("lfw")).items()
    return [
        own[0] for name, own in people if len(own) == 1 and name not in default_model().trained_on
    ]


def yale_b(every=1):
    photos = [entry for entry in listed("yale_b") if "Ambient" not in entry.path]
    return [entry for at, entry in enumerate(photos) if at % every == 0 or FRONTAL in entry.path]


SETS = {
    "fairface": lambda: (listed("fairface/test.csv"), None),
    "lfw": lambda: ([e for own in by_person(listed("lfw")).values() if own[1:] for e in own], None),
    "orl32": lambda: (listed("orl"), partial(tight_32, (0.14, 0.3, 0.14, 0.12))),
    "yale32": lambda: (yale_b(every=3), partial(tight_32, (0.04, 0.13, 0.04, 0.1))),
    "sunglasses": lambda: (lfw_singles()[:300], sunglasses),
    "noise": lambda: (lfw_singles()[300:600], noise),
}


@cache
def shots(title):
    entries, change = SETS[title]()
    opened = {name: open_network(network_file(**given)) for name, given in networks().items()}
    return described(OPTIONS.work, title, entries, opened, change)


@cache
def relit(fold):
    file = OPTIONS.work / f"auto-{fold}.npz"
    return Relit(default_model() if fold is None else Model.from_bytes(file.read_bytes()))


@cache
def bench(network, fold=None):
    folder = Path(SCRATCH, f"{network}-{fold}")
    return Bench(folder, relit(fold), network, networks()[network])


def unseen(title):
    """Each model's fold, with the shots of the people whom it has not seen."""
    for fold in (0, 1) if title.startswith("yale") else (None,):
        yield fold, [s for s in shots(title) if s.subject not in relit(fold).model.trained_on]


def shuffled(items, random):
    return [items[at] for at in random.permutation(len(items))]


def firsts(items):
    """The photo to enrol of each person."""
    return [next((s for s in own if FRONTAL in s.key), own[0]) for own in by_person(items).values()]


def rate(flags, draws):
    """In percent, with a 95% interval from resampling the galleries that were drawn."""
    hits, totals = np.bincount(draws, flags), np.bincount(draws)
    drawn = np.random.default_rng(0).integers(len(hits), size=(1000, len(hits)))
    resampled = hits[drawn].sum(axis=1) / np.maximum(totals[drawn].sum(axis=1), 1)
    low, high = 100 * np.percentile(resampled, [2.5, 97.5])
    return f"{100 * np.mean(flags):.2f} ({low:.1f} to {high:.1f}) of {len(flags)}"


def searches(network, people, size, draws, each):
    """Strangers among `people` against random galleries of the others: shots, results, draws."""
    random, rows = np.random.default_rng(size), []
    # Relighting is the slow step, so the enrolled come from one half.
    pool = people[: max(size + 200, len(people) // 2)]
    for draw in range(max(round(draws * OPTIONS.effort), 2)):
        gallery = list(islice(filter(relit(None).can_enrol, shuffled(pool, random)), size))
        names = {shot.subject for shot in gallery}
        probes = [shot for shot in shuffled(people, random) if shot.subject not in names][:each]
        bench(network).enrol_only(gallery)
        rows += zip(probes, bench(network).identify(probes), [draw] * len(probes), strict=True)
    probes, results, draws = zip(*rows, strict=True)
    return probes, results, np.array(draws)


def named(results):
    return np.array([result.subject is not None for result in results])


def is_right(shot, result):
    return result.subject == shot.subject


def sizes(network):
    for size, draws, each in (1, 100, 60), (20, 30, 150), (4000, 2, 1500):
        _, results, drawn = searches(network, shots("fairface"), size, draws, each)
        yield (
            f"{size} people",
            rate(named(results), drawn if size < 4000 else np.arange(len(drawn))),
        )


def groups(network):
    probes, results, drawn = searches(network, shots("fairface"), 200, draws=12, each=1000)
    flags, scores = named(results), np.array([result.score for result in results])
    yield "200 people", rate(flags, drawn)
    yield "at --fpir 0.001", rate(scores > threshold_for(0.001, 200), drawn)
    yield "at --fpir 0.1", rate(scores > threshold_for(0.1, 200), drawn)
    for columns in ("race",), ("gender",), ("race", "gender"), ("age",):
        labels = np.array([" ".join(shot.columns[c] for c in columns) for shot in probes])
        for label in np.unique(labels):
            yield label, rate(flags[labels == label], drawn[labels == label])


def one_group(network):
    everybody = shots("fairface")
    races = sorted({shot.columns["race"] for shot in everybody})
    for column, label in [*(("race", race) for race in races), ("age", "3-9")]:
        people = [shot for shot in everybody if shot.columns[column] == label]
        for size, draws, each in (20, 12, 100), (200, 3, 400):
            _, results, drawn = searches(network, people, size, draws, each)
            yield f"{size} people, all {label}", rate(named(results), drawn)


def mixed(network):
    for title, count in MIXED.items():
        for ordinary, draws in (100, 8), (836, 4):
            random, searched, verified, drawn = np.random.default_rng(0), [], [], []
            known = []
            for fold, own in unseen(title):
                for _ in range(draws):
                    odd = shuffled(firsts(own), random)[:count]
                    names = [shot.subject for shot in odd]
                    others = shuffled(firsts(shots("lfw")), random)[:ordinary]
                    probes = [s for s in shuffled(own, random) if s.subject not in names][:100]
                    gallery = bench(network, fold)
                    gallery.enrol_only(others + odd)
                    searched += gallery.identify(probes)
                    verified += [gallery.verify(s, str(random.choice(names))) for s in probes]
                    keys = {shot.key for shot in odd}
                    mates = [s for s in own if s.subject in names and s.key not in keys][::5]
                    known += map(is_right, mates, gallery.identify(mates))
                    drawn += [max(drawn, default=-1) + 1] * len(probes)
            yield f"{ordinary} of LFW and {title}, identify", rate(named(searched), drawn)
            yield f"{ordinary} of LFW and {title}, verify", rate(named(verified), drawn)
            if known:
                yield f"{ordinary} of LFW and {title}, the enrolled named", f"{np.mean(known):.0%}"


PARTS = {
    "sizes": sizes,
    "groups": groups,
    "one-group": one_group,
    "mixed": mixed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path, help="the folder of face sets")
    parser.add_argument("networks", type=Path, help="the folder of published networks")
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--only", nargs="+", help="dlib, edgeface or unknown")
    parser.add_argument("--effort", type=float, default=1, help="scales the number of galleries")
    OPTIONS = parser.parse_args()
    with tempfile.TemporaryDirectory() as SCRATCH:
        for part in OPTIONS.parts:
            for network in OPTIONS.only or networks():
                for title, figures in PARTS[part](network):
                    print(f"{network}, {title}: {figures}", flush=True)
