"""Building a model, and enrolling people with it."""

from functools import partial
from pathlib import Path

import numpy as np

from morf_dist.api.inputs import Photos, Progress, entries, load_model
from morf_dist.core.errors import UsageError
from morf_dist.core.model import Model
from morf_dist.core.results import Reject
from morf_dist.core.settings import Align, Grid, Recipe
from morf_dist.core.storage import Location, read_bytes, write_bytes
from morf_dist.enrolment import enrol
from morf_dist.execution.connect import connect
from morf_dist.gallery.gallery import Gallery


def train(
    photos: Photos,
    model: Location,
    *,
    textures: Photos = (),
    align: Align | None = None,
    cluster: str = "auto",
) -> tuple[Model, list[Reject]]:
    """Learns a model from photos under known lights, and writes it to the file `model`.

    `textures` are ordinary photos of further people.
    """
    from morf_dist.training.model import train as train_model

    if Path(model).is_dir():
        raise UsageError(f"{model} is a folder; name the file to write, such as model.npz")
    recipe = Recipe(align=align or Recipe.align)
    lit, size = entries(photos, labelled=True)
    plain, more = entries(textures, labelled=True)
    total = None if size is None or more is None else size + more
    with connect(cluster, total, photos=photos) as executor:
        learned, rejects = train_model(lit, plain, recipe.align, executor)
    write_bytes(model, learned.to_bytes())
    return learned, rejects


def enroll(
    photos: Photos,
    gallery: Location,
    *,
    subject: str | None = None,
    model: Model | Location | None = None,
    relight: str | None = None,
    matcher: str | None = None,
    network: Location | None = None,
    lights: int | None = None,
    grid: Grid | None = None,
    align: Align | None = None,
    images: bool | None = None,
    restore: bool = False,
    cluster: str = "auto",
    progress: Progress | None = None,
) -> enrol.Enrolment:
    """Creates or adds to a gallery. Settings left out are the gallery's own, or the defaults."""
    stream, _ = entries(photos, labelled=True, subject=subject)
    if network is not None or matcher == "onnx":
        if matcher not in (None, "onnx"):
            raise UsageError(f"--network goes with --matcher onnx, not {matcher}")
        matcher, model = "onnx", _with_network(gallery, model, network)
    return enrol.enroll(
        stream,
        gallery,
        connect=partial(connect, cluster, photos=photos, written=gallery),
        settings={
            "relight": relight,
            "matcher": matcher,
            "lights": lights,
            "grid": grid,
            "align": align,
            "images": images,
        },
        model=None if model is None else load_model(model),
        restore=restore,
        progress=progress or (lambda done, total: None),
    )


def _with_network(
    gallery: Location, model: Model | Location | None, network: Location | None
) -> Model:
    """The user's network travels in the gallery's model, so that `identify` needs nothing else."""
    existing = Gallery.find(gallery)
    loaded = existing.model if existing and model is None else load_model(model)
    if network is not None:
        return loaded.with_part("onnx", {"graph": np.frombuffer(read_bytes(network), np.uint8)})
    if not loaded.has("onnx"):
        raise UsageError("--matcher onnx needs your network's file: give --network FILE")
    return loaded
