"""An experiment's config file: its keys, and how it is read."""

import itertools
import os
import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    model_validator,
)

from morf_dist.core.errors import UsageError
from morf_dist.core.settings import Align, Channels, Grid, Pixels, Recipe
from morf_dist.core.storage import Location, NotFound, absolute, is_s3, read_bytes
from morf_dist.inputs.files import suffix
from morf_dist.inputs.tables import TABLE_SUFFIXES
from morf_dist.networks.catalogue import NAMES as NETWORK_NAMES
from morf_dist.search.searcher import MAX_TOP_K

T = TypeVar("T")

DATA = "{data}"
DEFAULT_MODEL = "default"
MOST_FOLDS = 20
_PATHS = {"source": (), "not_in": (), "model": (DEFAULT_MODEL,), "network": NETWORK_NAMES}
"""The keys that hold paths, each with the values that are names instead."""


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


Role = Literal["gallery", "probe", "train", "texture"]
Several = Annotated[list[T], BeforeValidator(_as_list), Field(min_length=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Selection(_Section):
    """Some photos of a source. The filters apply in this order."""

    source: str | None = None
    role: Role | None = None
    match: re.Pattern[str] | None = None
    exclude: re.Pattern[str] | None = None
    most_angle: float | None = None
    fewest_photos: PositiveInt = 1
    most_photos: PositiveInt | None = None
    not_in: str | None = None
    first_people: PositiveInt | None = None
    last_people: PositiveInt | None = None
    first_photos: PositiveInt | None = None


class Training(Selection):
    align: Align | None = None


class Runs(_Section):
    """Every combination of these settings."""

    relight: Several[str] = [Recipe.relight]
    matcher: Several[str] = [Recipe.matcher]
    lights: Several[int] = [Recipe.lights]
    grid: Several[Grid | None] = [Recipe.grid]
    align: Several[Align] = [Recipe.align]

    def recipes(self) -> Iterator[Recipe]:
        settings = dict(self)
        for values in itertools.product(*settings.values()):
            yield Recipe(**dict(zip(settings, values, strict=True)), images=False)


class Config(_Section):
    title: str = ""
    note: str = ""
    photos: Selection
    gallery: Selection | None = None
    probes: Selection = Selection()
    training: Training | None = None
    textures: Selection | None = None
    folds: Annotated[int, Field(ge=2, le=MOST_FOLDS)] | None = None
    model: str | None = None
    network: str | None = None
    channels: Channels | None = None
    pixels: Pixels | None = None
    main_face: bool = False
    runs: Several[Runs] = [Runs(relight=["none", Recipe.relight])]
    subset_angles: list[float] = [12, 25.5, 52, 78]
    pooled: dict[str, list[str]] = {}
    by: Annotated[list[str], BeforeValidator(_as_list)] = []
    candidates: Annotated[int, Field(ge=1, le=MAX_TOP_K)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.photos.source:
            raise ValueError("[photos] needs a source")
        if self.model and (self.folds or self.training or self.textures):
            raise ValueError("give either a model, or folds, [training] and [textures]")
        return self

    def replaced(
        self,
        model: Location | None = None,
        relight: str | Sequence[str] = (),
        matcher: str | Sequence[str] = (),
        by: str | Sequence[str] = (),
        network: Location | None = None,
        channels: Channels | None = None,
        pixels: Pixels | None = None,
    ) -> Self:
        """With whichever of these is given in place of the file's."""
        given = {"relight": relight, "matcher": matcher}
        methods: dict[str, Any] = {name: value for name, value in given.items() if value}
        changes: dict[str, Any] = {"runs": [Runs(**dict(each) | methods) for each in self.runs]}
        if model:
            changes["model"] = model if model == DEFAULT_MODEL else absolute(model)
        if network:
            changes["network"] = network if network in NETWORK_NAMES else absolute(network)
        # The file's channels and pixels describe its own network, and no other.
        conventions = {"channels": channels, "pixels": pixels}
        changes |= {name: value for name, value in conventions.items() if value or network}
        if by:
            changes["by"] = _as_list(by)
        return self.model_copy(update=changes)


def load_config(file: Location, data: Location | None) -> Config:
    """A TOML file, or a table of photos with roles, which stands for a config by itself."""
    file = absolute(file)
    if suffix(file) in TABLE_SUFFIXES:
        return Config(photos=Selection(source=file))
    try:
        return Config.model_validate(_settings(file, data or os.environ.get("MORF_FACES"), ()))
    except ValidationError as error:
        raise UsageError(f"{file}: {'; '.join(map(_explained, error.errors()))}") from error


def _settings(file: str, data: Location | None, extending: tuple[str, ...]) -> dict[str, Any]:
    """The file's settings over those of the files that it extends, a section's key by key."""
    if file in extending:
        raise UsageError(f"{file} extends itself")
    try:
        own = _with_paths(tomllib.loads(read_bytes(file).decode("utf-8-sig")), file, data)
    except NotFound as error:
        raise UsageError(f"{file} does not exist") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"{file} is not TOML in UTF-8: {error}") from error
    bases = (_path(str(base), file, data) for base in _as_list(own.pop("extends", [])))
    settings: dict[str, Any] = {}
    for layer in (*(_settings(base, data, (*extending, file)) for base in bases), own):
        for key, value in layer.items():
            both = isinstance(value, dict) and isinstance(settings.get(key), dict)
            settings[key] = settings[key] | value if both else value
    return settings


def _with_paths(settings: dict[str, Any], file: str, data: Location | None) -> dict[str, Any]:
    for key, value in settings.items():
        if isinstance(value, dict):
            _with_paths(value, file, data)
        elif key in _PATHS and isinstance(value, str) and value not in _PATHS[key]:
            settings[key] = _path(value, file, data)
    return settings


def _path(written: str, file: str, data: Location | None) -> str:
    if written.startswith(DATA):
        if not data:
            raise UsageError(f"{file} reads {written}: give --data DIR, or set MORF_FACES")
        return absolute(data) + written.removeprefix(DATA)
    if is_s3(written) or written.startswith(("/", "~")):
        return absolute(written)
    scheme, mark, folder = posixpath.dirname(file).rpartition("://")
    return scheme + mark + posixpath.normpath(posixpath.join(folder, written))


def _explained(error: Any) -> str:
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        return f"{key!r} is not a setting"
    return f"{key}: {error['msg']}" if key else error["msg"].removeprefix("Value error, ")
