"""Building a whole model: relighters, matchers and calibration."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import PurePath

import numpy as np

from morf_dist.calibration.normalisation import FEWEST_COMPARISONS, fit_calibration
from morf_dist.calibration.scoring import calibration_key
from morf_dist.core.errors import MorfError, UsageError
from morf_dist.core.face import HEIGHT, WIDTH, Face
from morf_dist.core.model import Model
from morf_dist.core.results import Reject
from morf_dist.core.settings import Align
from morf_dist.core.training import TrainingSet
from morf_dist.execution.executor import Executor, in_order
from morf_dist.inputs.sources import Entry
from morf_dist.matching.matcher import MATCHERS, Matcher, matcher_class
from morf_dist.relighting.relighter import RELIGHTERS, Relighter, relighter_class
from morf_dist.training.photos import (
    FEWEST_LIGHTS,
    TrainingPerson,
    read_lit_person,
    read_textures,
)
from morf_dist.training.strangers import CALIBRATED, Named, compare_strangers

FEWEST_LIT_PEOPLE = 3
# The bases are truncated, so more people than this would add time and nothing else.
MOST_LIT_PHOTOS, MOST_TEXTURES = 50_000, 3_000
CALIBRATION_PROBES = 900
_GROUP = 120


def train(
    entries: Iterable[Entry | Reject],
    textures: Iterable[Entry | Reject] | None,
    align: Align,
    executor: Executor,
    plug_ins: Sequence[type[Relighter | Matcher]] = (),
) -> tuple[Model, list[Reject]]:
    """A model, and the photos that could not be used. `plug_ins` learn after the built-ins."""
    rejects: list[Reject] = []
    # Yale's ambient photos have no light to learn from, and nothing is wrong with them.
    lit_photos = (e for e in entries if not PurePath(e.path).stem.lower().endswith("_ambient"))
    people = _by_person(lit_photos, rejects, MOST_LIT_PHOTOS)
    portraits = [
        photos[0] for photos in _by_person(textures or (), rejects, MOST_TEXTURES).values()
    ]

    each = math.ceil(CALIBRATION_PROBES / max(len(people), 1))
    reads = (executor.submit(read_lit_person, *person, align, each) for person in people.items())
    lit = list(in_order(reads, lambda: 2 * executor.cores))
    starts = range(0, len(portraits), 50)
    batches = (executor.submit(read_textures, portraits[at : at + 50]) for at in starts)
    plain = list(chain(*in_order(batches, lambda: 2 * executor.cores)))
    rejects += [reject for person in (*lit, *plain) for reject in person.rejects]
    lit, plain = [s for s in lit if s.lit], [s for s in plain if s.portrait]
    if len(lit) < FEWEST_LIT_PEOPLE:
        cause = f"; {rejects[0].path}: {rejects[0].reason}" if rejects else ""
        raise MorfError(
            f"training needs {FEWEST_LIT_PEOPLE} people, each under {FEWEST_LIGHTS} known lights, "
            f"and the source has {len(lit)}{cause}"
        )

    crops = np.array([s.portrait.crop for s in plain if s.portrait], np.uint8)
    training = TrainingSet([s.lit for s in lit if s.lit], crops.reshape(-1, HEIGHT, WIDTH))
    model = Model(trained_on=tuple(sorted({person.name for person in (*lit, *plain)})))
    for learner in (*map(relighter_class, RELIGHTERS), *map(matcher_class, MATCHERS), *plug_ins):
        model = learner.learn(training, model)
    return _calibrated(model, _line_ups(lit, plain), executor), rejects


def _by_person(
    entries: Iterable[Entry | Reject], rejects: list[Reject], most: int
) -> dict[str, list[Entry]]:
    people = defaultdict(list)
    for count, entry in enumerate(entries, 1):
        if count > most:
            raise UsageError(f"training takes at most {most:,} photos from this source")
        if isinstance(entry, Reject):
            rejects.append(entry)
        else:
            people[entry.subject or entry.path].append(entry)
    return dict(sorted(people.items()))


def _line_ups(
    lit: Sequence[TrainingPerson], plain: Sequence[TrainingPerson]
) -> Iterator[tuple[Named, Named]]:
    """Galleries and their probes, each pair from one source, since its people look most alike."""

    def portraits(people: Sequence[TrainingPerson], coarse: bool) -> Named:
        faces: list[tuple[str, Face | None]] = [
            (s.name, s.coarse_portrait if coarse else s.portrait) for s in people
        ]
        return [(name, face) for name, face in faces if face]

    for group in _groups(lit):
        coarse = [(s.name, face) for s in group for face in s.coarse_probes]
        fine = [(s.name, face) for s in group for face in s.probes]
        yield portraits(group, False), fine + coarse[::2]
        yield portraits(group, True), coarse[1::2]
    for at, group in enumerate(_groups(plain)):
        faces = portraits(group, coarse=at % 4 == 3)
        yield faces, faces


def _groups(people: Sequence[TrainingPerson]) -> list[Sequence[TrainingPerson]]:
    count = math.ceil(len(people) / _GROUP)
    return [people[start::count] for start in range(count)]


def _calibrated(model: Model, line_ups: Iterable[tuple[Named, Named]], executor: Executor) -> Model:
    """A source too small to calibrate on leaves the matchers to judge by the gallery alone."""
    tasks = (executor.submit(compare_strangers, model, *pair) for pair in line_ups if all(pair))
    results = list(in_order(tasks, lambda: 2 * executor.cores))
    for matcher in CALIBRATED:
        rows = [row for result in results for row in result[matcher]]
        if sum(len(row.evidence) for row in rows) >= FEWEST_COMPARISONS:
            model = model.with_part(calibration_key(matcher), asdict(fit_calibration(rows)))
    return model
