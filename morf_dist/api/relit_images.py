"""A person's augmented gallery, for other programs."""

from typing import TYPE_CHECKING, Any

from morf_dist.api.inputs import Name
from morf_dist.core.storage import Location
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.sources import given_name
from morf_dist.relighting.augmented import AugmentedGallery
from morf_dist.relighting.relighter import relighter_class

if TYPE_CHECKING:
    import zarr


def relit_images(gallery: Location, subject: Name) -> "zarr.Array[Any]":
    """The person's relit images as a Zarr array in memory, (fits, lights, 96, 84) uint8.

    Its attribute `lights` gives their azimuths and elevations. Stored images are checked against
    their checksums; a gallery without any renders the same ones.
    """
    import zarr

    opened, name = Gallery.open(gallery), given_name(subject)
    images = opened.images(name)
    if images is None:
        relighter = relighter_class(opened.recipe.relight)(opened.model)
        images = AugmentedGallery(opened.person(name), relighter, opened.lights).relit()
    return zarr.create_array(
        {},
        data=images,
        chunks=(1, max(len(opened.lights), 1), *images.shape[2:]),
        compressors=None,
        dimension_names=("fit", "light", "row", "column"),
        attributes={"subject": name, "lights": opened.lights.tolist()},
    )
