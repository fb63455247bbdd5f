"""Questions about photos that need no gallery."""

from collections.abc import Generator
from itertools import chain, islice

from morf_dist.api.inputs import Photo, Photos, entries
from morf_dist.api.models import chosen_model
from morf_dist.api.searching import FPIR
from morf_dist.core.errors import UsageError
from morf_dist.core.model import Model
from morf_dist.core.results import Comparison, Description
from morf_dist.core.settings import Align, Channels, Pixels, Recipe
from morf_dist.core.storage import Location
from morf_dist.execution.connect import connect
from morf_dist.execution.executor import Shared, in_order
from morf_dist.search.probes import FaceChoice, Probe
from morf_dist.search.without_gallery import FaceComparer, FaceDescriber

_PHOTOS_PER_TASK = 32


def compare(
    first: Photo,
    second: Photo,
    *,
    fpir: float = FPIR,
    align: Align = "auto",
    model: Model | Location | None = None,
    network: Location | None = None,
    channels: Channels | None = None,
    pixels: Pixels | None = None,
) -> Comparison:
    """Whether the main faces of two photos are one person's. Strangers pass at the rate `fpir`."""
    photos = _one(first), _one(second)
    comparer = FaceComparer(chosen_model(model, network, channels, pixels))
    with connect("none", 2):
        return comparer.compare(*photos, Recipe(align=align).align, fpir)


def describe(
    photos: Photos,
    *,
    main_face: bool = False,
    min_face: int | None = None,
    align: Align = "auto",
    model: Model | Location | None = None,
    network: Location | None = None,
    channels: Channels | None = None,
    pixels: Pixels | None = None,
    cluster: str = "auto",
) -> list[Description]:
    """A description of every face in the photos, or with `main_face` of one for each."""
    choice = FaceChoice(Recipe(align=align).align, not main_face, min_face)
    return list(
        descriptions(photos, chosen_model(model, network, channels, pixels), choice, cluster)
    )


def descriptions(
    photos: Photos, model: Model, choice: FaceChoice, cluster: str
) -> Generator[Description]:
    """As `describe`, but each as soon as it is ready."""
    stream, size = entries(photos, labelled=False)
    with connect(cluster, size, photos=photos) as executor:
        describer = executor.share(FaceDescriber, model)
        batches = iter(lambda: list(islice(stream, _PHOTOS_PER_TASK)), [])
        tasks = (executor.submit(_describe, describer, batch, choice) for batch in batches)
        yield from chain.from_iterable(in_order(tasks, lambda: 2 * executor.cores))


def _describe(
    describer: Shared[FaceDescriber], probes: list[Probe], choice: FaceChoice
) -> list[Description]:
    return describer.get().describe(probes, choice)


def _one(photo: Photo) -> Probe:
    stream, size = entries(photo, labelled=False)
    if size != 1:
        raise UsageError("compare takes two single images")
    return next(stream)
