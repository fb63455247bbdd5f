"""Building a model, enrolling people with it, and rebuilding a gallery."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from morf_dist.api.attributes import given_keys
from morf_dist.api.inputs import Name, Photos, Progress, entries
from morf_dist.api.models import chosen_model
from morf_dist.core.errors import UsageError
from morf_dist.core.model import Model
from morf_dist.core.results import Reject
from morf_dist.core.settings import Align, Channels, Grid, Pixels, Recipe
from morf_dist.core.storage import Location, write_bytes
from morf_dist.enrolment import enrol
from morf_dist.enrolment.rebuild import rebuild as rebuild_gallery
from morf_dist.execution.connect import connect
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.overwriting import check_outputs
from morf_dist.matching.matcher import MATCHERS, matcher_class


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
    sources = [
        os.fspath(each) for each in (photos, textures) if isinstance(each, str | os.PathLike)
    ]
    check_outputs([os.fspath(model)], sources)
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
    subject: Name | None = None,
    model: Model | Location | None = None,
    relight: str | None = None,
    matcher: str | None = None,
    network: Location | None = None,
    channels: Channels | None = None,
    pixels: Pixels | None = None,
    lights: int | None = None,
    grid: Grid | None = None,
    align: Align | None = None,
    images: bool | None = None,
    restore: bool = False,
    main_face: bool = False,
    attributes: str | Iterable[str] = (),
    allow_conflicts: bool = False,
    cluster: str = "auto",
    progress: Progress | None = None,
) -> enrol.Enrolment:
    """Creates or adds to a gallery. Settings left out are the gallery's own, or the defaults.

    `attributes` are the columns of a table to store with its people. Unless `allow_conflicts`, a
    photo of somebody else than a name's other photos show is rejected, and new people who clearly
    match someone come back as `lookalikes`.
    """
    stream, _ = entries(photos, labelled=True, subject=subject)
    existing, given = Gallery.find(gallery), (model, network, channels, pixels)
    return enrol.enroll(
        stream,
        existing or gallery,
        connect=partial(connect, cluster, photos=photos, written=gallery),
        settings={
            "relight": relight,
            "matcher": matcher,
            "lights": lights,
            "grid": grid,
            "align": align,
            "images": images,
        },
        model=chosen_model(*given, like=existing) if any(given) else None,
        restore=restore,
        main_face=main_face,
        attributes=given_keys(attributes),
        allow_conflicts=allow_conflicts,
        progress=progress or (lambda done, total: None),
    )


def rebuild(
    gallery: Location,
    new: Location,
    *,
    photos: Photos | None = None,
    model: Model | Location | None = None,
    relight: str | None = None,
    matcher: str | None = None,
    network: Location | None = None,
    channels: Channels | None = None,
    pixels: Pixels | None = None,
    lights: int | None = None,
    grid: Grid | None = None,
    align: Align | None = None,
    images: bool | None = None,
    restore: bool = False,
    cluster: str = "auto",
    progress: Progress | None = None,
) -> enrol.Enrolment:
    """Makes the gallery `new` from what `gallery` holds, or brings it up to date.

    Settings left out are those of `new` if it exists, and else of `gallery`. `photos` are the
    originals, which only a gallery of format 1 needs.
    """
    old, existing = Gallery.open(gallery), Gallery.find(new)
    like = existing or old
    if network and not (matcher or existing) and old.recipe.matcher in MATCHERS:
        matcher = Recipe.matcher
    if not network and matcher and not matcher_class(matcher).takes_network:
        network = "dlib"
    given = {
        "relight": relight,
        "matcher": matcher,
        "lights": lights,
        "grid": grid,
        "align": align,
        "images": images,
    }
    return rebuild_gallery(
        old,
        existing or new,
        connect=partial(connect, cluster, photos=photos, read=gallery, written=new),
        settings=vars(like.recipe) | {k: value for k, value in given.items() if value is not None},
        model=chosen_model(model, network, channels, pixels, like),
        originals=None if photos is None else entries(photos, labelled=False)[0],
        restore=restore,
        progress=progress or (lambda done, total: None),
    )
