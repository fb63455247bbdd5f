"""Synthetic people, written as a SOURCE."""

from collections.abc import Iterator

from morf_dist.core.model import Model
from morf_dist.core.storage import Location, absolute
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.execution.executor import Executor, Shared, in_order
from morf_dist.relighting.pictures import save_picture

_PEOPLE_PER_TASK = 256


def synthetic_name(person: int) -> str:
    return f"synthetic-{person:07d}"


def write_people(
    model: Model, people: range, light: tuple[float, float], folder: Location, executor: Executor
) -> Iterator[int]:
    """Writes a photo named after each of `people`, and yields their numbers as it goes."""
    shared = executor.share(Model, model.arrays, model.trained_on)
    futures = (
        executor.submit(_write, shared, people[at : at + _PEOPLE_PER_TASK], light, absolute(folder))
        for at in range(0, len(people), _PEOPLE_PER_TASK)
    )
    for written in in_order(futures, lambda: 2 * executor.cores):
        yield from written


def _write(model: Shared[Model], people: range, light: tuple[float, float], folder: str) -> range:
    for person in people:
        photo = synthetic_photo(model.get(), person, light)
        save_picture(f"{folder}/{synthetic_name(person)}.png", photo)
    return people
