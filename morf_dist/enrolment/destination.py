"""The gallery that an enrolment writes to, which may not exist until its first commit."""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

from morf_dist.core.errors import UsageError
from morf_dist.core.model import Model, default_model
from morf_dist.core.network_file import BUILT_IN
from morf_dist.core.settings import Recipe
from morf_dist.core.storage import Location, absolute
from morf_dist.gallery.definition import write_definition
from morf_dist.gallery.directory import Directory
from morf_dist.gallery.folder import Folder
from morf_dist.gallery.gallery import Gallery
from morf_dist.matching.recogniser import Recogniser
from morf_dist.relighting.relighter import relighter_class


class Destination:
    """Creation waits for a person to store, so a run that rejects everything settles nothing."""

    def __init__(
        self, target: Gallery | Location, settings: Mapping[str, Any], model: Model | None
    ) -> None:
        given = {name: value for name, value in settings.items() if value is not None}
        if unknown := given.keys() - {field.name for field in fields(Recipe)}:
            raise UsageError(f"unknown settings: {', '.join(sorted(unknown))}")
        self.gallery = target if isinstance(target, Gallery) else Gallery.find(target)
        self.root = target.root if isinstance(target, Gallery) else Folder(absolute(target))
        self.recipe = replace(self.gallery.recipe if self.gallery else Recipe(), **given)
        self._given_model = model
        if self.gallery:
            _refuse_conflicts(self.gallery, self.recipe, model)
            self.recipe = self.gallery.recipe

    @cached_property
    def model(self) -> Model:
        return self._given_model or (self.gallery.model if self.gallery else default_model())

    @cached_property
    def recogniser(self) -> Recogniser:
        recogniser = Recogniser(self.recipe, self.model)
        if self.gallery:
            _refuse_conflicts(self.gallery, self.recipe, None, recogniser)
        elif self.model.network != BUILT_IN and not recogniser.matcher.takes_network:
            raise UsageError(f"the matcher {self.recipe.matcher!r} takes no --network")
        return recogniser

    def directory(self) -> Directory:
        return self.gallery.directory() if self.gallery else Directory()

    def created(self, salt: str | None = None) -> Gallery:
        if not self.gallery:
            lights, network = self.recogniser.lights, self.recogniser.matcher.network
            write_definition(self.root, self.recipe, self.model, lights, network, salt)
            gallery = Gallery.open(self.root.location)
            _refuse_conflicts(gallery, self.recipe, self.model, self.recogniser)
            self.gallery = gallery
        return self.gallery


def _refuse_conflicts(
    gallery: Gallery, recipe: Recipe, model: Model | None, recogniser: Recogniser | None = None
) -> None:
    pairs = {name: (value, getattr(recipe, name)) for name, value in vars(gallery.recipe).items()}
    if gallery.recipe.grid != recipe.grid:
        pairs["grid"] = _grid(gallery.recipe), _grid(recipe)
    if model:
        pairs["model"] = gallery.model.digest[:12], model.digest[:12]
        pairs["network"] = str(gallery.model.network), str(model.network)
    if recogniser and gallery.network != recogniser.matcher.network:
        pairs["network"] = gallery.network, recogniser.matcher.network
    conflicts = [
        f"{name} {theirs!r}, not {ours!r}"
        for name, (theirs, ours) in pairs.items()
        if theirs != ours
    ]
    if conflicts:
        raise UsageError(
            f"{gallery.location} was made with {' and with '.join(conflicts)}; "
            "use the gallery's settings, or make a new one from it with `morf rebuild`"
        )


def _grid(recipe: Recipe) -> str:
    return recipe.grid or relighter_class(recipe.relight).default_grid
