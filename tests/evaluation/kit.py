"""Synthetic face sets, and the files that describe them."""

import csv
import re
import shlex
from pathlib import Path

from morf_dist.core.model import default_model
from morf_dist.evaluation.config import load_config
from morf_dist.evaluation.protocol import plan
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.inputs.decoding import encode

ROOT = Path(__file__).parents[2]
# Some lights of each of Yale B's five subsets.
LIGHTS = [
    *((0, 0), (10, 0), (-20, 10), (0, -20), (35, 15)),
    *((-35, -20), (0, 45), (70, 0), (-60, 20), (95, 0)),
]


def photo(path, person, light=(0, 0)):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(synthetic_photo(default_model(), person, light), "PNG"))


def yale_like(folder, people):
    for person in range(people):
        name = f"sitter{person:02d}"
        photo(folder / name / f"{name}_P00_Ambient.pgm", person)
        for azimuth, elevation in LIGHTS:
            file = f"{name}_P00A{azimuth:+04d}E{elevation:+03d}.pgm"
            photo(folder / name / file, person, (azimuth, elevation))


def table(path, rows, header=("subject", "path", "role")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def planned(file, data=None, model=None):
    return plan("test", load_config(file, data).replaced(model, (), ()))


def example(page, language):
    """The first code block of that language in a page of the docs."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.search(f"```{language}\n(.*?)```", text, re.DOTALL)[1]


def commands(page):
    lines = map(shlex.split, example(page, "sh").splitlines())
    return [words[1:] for words in lines if words[0] == "morf"]
