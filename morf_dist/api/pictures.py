"""Relit pictures, and the augmented gallery as files."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morf_dist.api.inputs import Photos, Progress, entries, load_model, reported, usable
from morf_dist.api.records import record_file
from morf_dist.core.arrays import Array
from morf_dist.core.errors import UsageError
from morf_dist.core.model import Model
from morf_dist.core.results import Reject
from morf_dist.core.settings import Align, Recipe
from morf_dist.core.storage import Location, absolute
from morf_dist.enrolment.export import Exported, export_people, export_probes
from morf_dist.execution.connect import connect
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.files import is_empty
from morf_dist.relighting.pictures import Portrait
from morf_dist.relighting.relighter import relighter_class


@dataclass(frozen=True)
class Export:
    people: int
    images: int
    probes: int
    rejects: list[Reject]


def relight(
    photos: Photos,
    lights: Sequence[tuple[float, float]] | Array,
    *,
    model: Model | Location | None = None,
    relight: str | None = None,
    align: Align | None = None,
) -> Array:
    """One person under `lights` (azimuth, elevation), in the photo's own colour and size.

    The result is (lights, H, W) or (lights, H, W, 3), uint8. Several photos are fitted together.
    """
    angles = checked_lights(lights)
    fitted = portrait(photos, model=model, relight=relight, align=align)
    return np.stack([fitted.relit(light) for light in angles])


def portrait(
    photos: Photos, *, model: Model | Location | None, relight: str | None, align: Align | None
) -> Portrait:
    recipe = Recipe(relight=relight or Recipe.relight, align=align or Recipe.align)
    relighter = relighter_class(recipe.relight)(load_model(model))
    return Portrait(usable(photos), relighter, recipe.align)


def checked_lights(lights: Sequence[tuple[float, float]] | Array) -> Array:
    angles = np.atleast_2d(np.asarray(lights, np.float32))
    if angles.shape[1:] != (2,) or not (np.abs(angles) <= (180, 90)).all():
        raise UsageError(
            "a light is an azimuth from -180 to 180 and an elevation from -90 to 90 degrees"
        )
    return angles


def export(
    gallery: Location,
    folder: Location,
    *,
    probes: Photos | None = None,
    align: Align | None = None,
    cluster: str = "auto",
    progress: Progress | None = None,
) -> Export:
    """Writes every photo and relit image as a PNG, and gallery.csv, into a new or empty folder.

    `probes` are aligned to the same frame and listed in probes.csv.
    """
    opened, folder = Gallery.open(gallery), absolute(folder)
    if not is_empty(folder):
        raise UsageError(f"{folder} is not empty, and an export must not mix with older files")
    if folder.startswith(f"{opened.location}/"):
        raise UsageError(f"{folder} is inside the gallery; export to another folder")
    listed, size = entries([] if probes is None else probes, labelled=False)
    total = opened.snapshot().people
    people = images = aligned = 0
    rejects = []
    # Writing a person's images is the work of several photos.
    work = None if size is None else 4 * total + size
    with connect(cluster, work, photos=probes, read=gallery, written=folder) as executor:
        with record_file(f"{folder}/gallery.csv", Exported) as write:
            for rows in reported(export_people(opened, folder, executor), total, progress):
                people, images = people + 1, images + len(rows)
                for row in rows:
                    write(row)
        if probes is not None:
            written = export_probes(listed, align or opened.recipe.align, folder, executor)
            with record_file(f"{folder}/probes.csv", Exported) as write:
                for probe in reported(written, size, progress):
                    if isinstance(probe, Reject):
                        rejects.append(probe)
                    else:
                        aligned += 1
                        write(probe)
    return Export(people, images, aligned, rejects)
