"""What is settled when a gallery is created: its root group, its model and its network."""

import hashlib
import json
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError
from morf_dist.core.model import Model
from morf_dist.core.network_file import USERS_OWN, NetworkFile
from morf_dist.core.settings import Recipe
from morf_dist.core.storage import AlreadyExists, NotFound
from morf_dist.gallery.folder import Folder
from morf_dist.gallery.nodes import METADATA, Layout, checksum, group_file, read_group

FORMAT_VERSION = 2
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
    format: int
    network_file: dict[str, Any] | None = None
    """The `array` that holds a network's file, its `size`, and its `name` and conventions."""

    def read_model(self, root: Folder) -> Model:
        """With the gallery's network."""
        model = Model.from_bytes(self._read_file(root, self.model_array, self.model_size))
        if stored := self.network_file:
            weights = self._read_file(root, stored["array"], stored["size"])
            file = NetworkFile(stored["name"], weights, stored["channels"], stored["pixels"])
            return model.with_network(file)
        # Format 1 keeps a user's network inside the model.
        arrays = dict(model.arrays)
        if (graph := arrays.pop("onnx/graph", None)) is not None:
            return Model(arrays, model.trained_on, NetworkFile(USERS_OWN, graph.tobytes()))
        return model

    def _read_file(self, root: Folder, array: str, size: int) -> bytes:
        return Layout(array, (size,), "uint8", size).read(root, self.checksums).tobytes()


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
    attributes["format"] = attributes.pop(_FORMAT)
    return Definition(**{**attributes, "recipe": Recipe(**attributes["recipe"])})


def write_definition(
    root: Folder,
    recipe: Recipe,
    model: Model,
    lights: Array,
    network: str | None,
    salt: str | None = None,
) -> None:
    """Creates the gallery, unless another writer does so first. The `salt` is usually new."""
    files = {f"{group}/{METADATA}": group_file({}) for group in ("log", "segments")}

    def stored(kind: str, data: bytes) -> str:
        # Named by content, so that a writer who loses the race leaves the winner's files alone.
        name, array = (
            f"{kind}-{hashlib.sha256(data).hexdigest()[:16]}",
            np.frombuffer(data, np.uint8),
        )
        files.update(Layout.whole(name, array).files([array], [f"{name}-byte"]))
        return name

    data, file, network_file = model.to_bytes(), model.network, None
    if file.weights:
        network_file = {
            "array": stored("network", file.weights),
            "size": len(file.weights),
            "name": file.name,
            "channels": file.channels,
            "pixels": file.pixels,
        }
    definition = Definition(
        recipe=recipe,
        lights=lights.tolist(),
        network=network,
        salt=salt or secrets.token_hex(16),
        model_digest=model.digest,
        model_array=stored("model", data),
        model_size=len(data),
        checksums={name: checksum(content) for name, content in files.items()},
        format=FORMAT_VERSION,
        network_file=network_file,
    )
    root.write_all(files.items())
    attributes = asdict(definition)
    with suppress(AlreadyExists):
        root.write(
            METADATA, group_file({_FORMAT: attributes.pop("format"), **attributes}), exclusive=True
        )
