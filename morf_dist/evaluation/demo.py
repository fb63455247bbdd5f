"""The whole job on synthetic faces: draw people, enrol them, and find them under other lights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from morf_dist.api.enrolling import enroll
from morf_dist.api.records import record_file
from morf_dist.api.searching import identify
from morf_dist.core.errors import UsageError
from morf_dist.core.model import default_model
from morf_dist.core.results import Result
from morf_dist.core.storage import write_bytes
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.evaluation.synthetic_source import synthetic_name
from morf_dist.execution.connect import connect
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.files import is_empty
from morf_dist.relighting.pictures import light_name, save_picture, sheet

_PEOPLE, _STRANGERS = 24, 4
_PROBE_LIGHTS = ((35, 10), (-70, 0), (20, 55))
_NOTE = b"""Made by `morf demo`. Every face here is synthetic.

photos/       one photo of each person
probes/       those people and some strangers, under other lights
gallery/      the Zarr gallery
relit.png     a row for each of a few people: the photo, then some of its relit images
results.csv   the answer for each probe
"""


@dataclass(frozen=True)
class DemoSummary:
    probes: int
    right: int
    wrong: int
    strangers: int
    unknown: int
    sample: list[Result]


def run_demo(folder: Path, cluster: str, say: Callable[[str], None]) -> DemoSummary:
    _claim(folder)
    say(f"Drawing {_PEOPLE} synthetic people and {_STRANGERS} strangers in {folder}")
    truth = _draw(folder)
    if cluster == "local":
        say("Starting Ray on this machine")
    # Held open, so that both jobs share one start.
    with connect(cluster, len(truth)):
        say("Enrolling them from one photo each")
        enroll(folder / "photos", folder / "gallery", allow_conflicts=True, cluster=cluster)
        say(f"Identifying {len(truth)} probes under other lights\n")
        results = identify(folder / "gallery", list(truth), cluster=cluster)
    with record_file(folder / "results.csv", Result) as write:
        for result in results:
            write(result)
    _show_relit(folder)

    answers = list(zip(truth.values(), (result.subject for result in results), strict=True))
    known = [(name, answer) for name, answer in answers if name]
    return DemoSummary(
        probes=len(known),
        right=sum(answer == name for name, answer in known),
        wrong=sum(answer not in (name, None) for name, answer in known),
        strangers=len(answers) - len(known),
        unknown=answers.count((None, None)),
        sample=[replace(r, probe=Path(r.probe).name, box=None) for r in results[:6] + results[-2:]],
    )


def _claim(folder: Path) -> None:
    """Synthetic people must never land in somebody's real photos or gallery."""
    note = folder / "morf-demo.txt"
    if not note.is_file() and not is_empty(str(folder)):
        raise UsageError(f"{folder} holds other files; give the demo a new folder")
    write_bytes(note, _NOTE)


def _draw(folder: Path) -> dict[Path, str | None]:
    """Writes the photos and the probes, and says who each probe is."""
    model = default_model()
    truth = {}
    for person in range(_PEOPLE + _STRANGERS):
        name = synthetic_name(person) if person < _PEOPLE else None
        if name:
            save_picture(folder / "photos" / f"{name}.png", synthetic_photo(model, person))
        for light in _PROBE_LIGHTS:
            path = folder / "probes" / f"{name or f'stranger-{person}'}_{light_name(light)}.png"
            save_picture(path, synthetic_photo(model, person, light))
            truth[path] = name
    return truth


def _show_relit(folder: Path) -> None:
    gallery = Gallery.open(folder / "gallery")
    rise = np.abs(gallery.lights[:, 1] - 20)
    sweep = np.flatnonzero(rise == rise.min())[::-1]
    pictures = []
    for name in gallery.names()[:5]:
        relit = gallery.images(name)
        assert relit is not None
        pictures += [gallery.person(name).photos[0].crop, *relit[0, sweep]]
    save_picture(folder / "relit.png", sheet(pictures, 1 + len(sweep)))
