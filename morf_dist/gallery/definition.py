"""What is settled when a gallery is created: its root group and its model."""

import hashlib
import json
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError
from morf_dist.core.model import Model
from morf_dist.core.settings import Recipe
from morf_dist.core.storage import AlreadyExists, NotFound
from morf_dist.gallery.folder import Folder
from morf_dist.gallery.nodes import METADATA, Layout, checksum, group_file, read_group

FORMAT_VERSION = 1
_FORMAT = "morf_gallery_format"


@dataclass(frozen=True)
class Definition:
    recipe: Recipe
    lights: list[list[float]]
    network: str | None
    salt: str
    model_digest: str
    model_array: str
    model_size: int
    checksums: dict[str, int]

    def read_model(self, root: Folder) -> Model:
        layout = Layout(self.model_array, (self.model_size,), "uint8", self.model_size)
        return Model.from_bytes(layout.read(root, self.checksums).tobytes())


def read_definition(root: Folder) -> Definition | None:
    """None if `root` has no root group, or another program's."""
    try:
        data = root.read(METADATA)
    except NotFound:
        return None
    # The version comes before the checksum, which a later format may compute differently.
    with suppress(ValueError):
        match json.loads(data):
            case {"attributes": {"morf_gallery_format": int(version)}} if version > FORMAT_VERSION:
                raise MorfError(
                    f"{root.location} has gallery format {version}, and this release reads up to "
                    f"{FORMAT_VERSION}; upgrade morf_dist"
                )
    if _FORMAT.encode() not in data:
        return None
    attributes = read_group(root)
    del attributes[_FORMAT]
    return Definition(**{**attributes, "recipe": Recipe(**attributes["recipe"])})


def write_definition(
    root: Folder, recipe: Recipe, model: Model, lights: Array, network: str | None
) -> None:
    """Creates the gallery, unless another writer does so first."""
    data = model.to_bytes()
    array = np.frombuffer(data, np.uint8)
    # Named by content, so that a writer who loses the race leaves the winner's model alone.
    layout = Layout.whole(f"model-{hashlib.sha256(data).hexdigest()[:16]}", array)
    files = dict(layout.files([array]))
    files.update({f"{group}/{METADATA}": group_file({}) for group in ("log", "segments")})
    root.write_all(files.items())
    definition = Definition(
        recipe=recipe,
        lights=lights.tolist(),
        network=network,
        salt=secrets.token_hex(16),
        model_digest=model.digest,
        model_array=layout.name,
        model_size=len(data),
        checksums={name: checksum(content) for name, content in files.items()},
    )
    with suppress(AlreadyExists):
        attributes = {_FORMAT: FORMAT_VERSION, **asdict(definition)}
        root.write(METADATA, group_file(attributes), exclusive=True)
