"""From a config to an experiment: who is enrolled, who is scored, and by which model."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import get_args

import numpy as np

from morf_dist.api.inputs import load_model
from morf_dist.core.errors import MorfError, UsageError
from morf_dist.core.model import Model
from morf_dist.core.settings import Align, Recipe
from morf_dist.core.storage import read_bytes
from morf_dist.evaluation.config import DEFAULT_MODEL, Config, Role, Selection
from morf_dist.evaluation.selection import Shot, Shots, select
from morf_dist.matching.matcher import MATCHERS, Matcher, matcher_class
from morf_dist.relighting.relighter import RELIGHTERS, Relighter, relighter_class


@dataclass(frozen=True)
class TrainingPlan:
    """A model that is yet to be trained."""

    lit: Shots
    textures: Shots
    align: Align
    plug_ins: tuple[type[Relighter | Matcher], ...]


@dataclass(frozen=True)
class Fold:
    """Probes, and a model that has seen none of their people."""

    probes: Shots
    model: TrainingPlan | str | None
    """What to train, the model's file, or None if the run learns nothing."""


@dataclass(frozen=True)
class Experiment:
    name: str
    config: Config
    gallery: Shots
    probes: Shots
    runs: dict[Recipe, list[Fold]]

    def subset(self, probe: Shot) -> str | None:
        """As the table says, or else numbered by the light's angle."""
        if named := probe.columns.get("subset"):
            return named
        if (angle := probe.angle) is None:
            return probe.columns.get("light") or None
        return str(bisect_left(sorted(self.config.subset_angles), angle) + 1)


def plan(name: str, config: Config) -> Experiment:
    """Everything that can be checked without decoding a photo is checked here."""
    photos = _some(select(config.photos), "[photos]")
    gallery, probes = _gallery_and_probes(config, photos)
    folds: dict[Align | None, list[Fold]] = {None: [Fold(probes, None)]}
    runs = {}
    for recipe in (_settled(recipe) for each in config.runs for recipe in each.recipes()):
        if recipe.matcher == "onnx" and not config.network:
            raise UsageError("the onnx matcher needs your network's file: set `network`")
        align = recipe.align if _learns(recipe) else None
        if align and align not in folds:
            folds[align] = list(_folds(config, photos, probes, align))
        runs[recipe] = folds[align]
    return Experiment(name, config, gallery, probes, runs)


def given_model(file: str | None) -> Model:
    return Model() if file is None else load_model(None if file == DEFAULT_MODEL else file)


def with_network(model: Model, file: str) -> Model:
    return model.with_part("onnx", {"graph": np.frombuffer(read_bytes(file), np.uint8)})


def _gallery_and_probes(config: Config, photos: Shots) -> tuple[Shots, Shots]:
    if config.gallery:
        gallery = _some(select(config.gallery, photos), "[gallery]")
        taken = {shot.path for shot in gallery}
        rest = tuple(shot for shot in photos if shot.path not in taken)
    else:
        _check_roles(photos)
        gallery = _some(select(Selection(role="gallery"), photos), "the role gallery")
        rest = _some(select(Selection(role="probe"), photos), "the role probe")
    probes = _some(select(config.probes, rest), "[probes]")
    if both := {shot.path for shot in gallery} & {shot.path for shot in probes}:
        raise UsageError(f"{min(both)} is both in the gallery and a probe")
    if {shot.subject for shot in gallery}.isdisjoint(shot.subject for shot in probes):
        raise UsageError("no probe shows a person of the gallery; the two must spell names alike")
    return gallery, probes


def _check_roles(photos: Shots) -> None:
    for shot in photos:
        if "role" not in shot.columns:
            raise UsageError("the photos have no role column, and there is no [gallery] section")
        if shot.role not in get_args(Role):
            raise UsageError(
                f"{shot.path} has the role {shot.role!r}; give one of {', '.join(get_args(Role))}"
            )


def _some(shots: Shots, chooser: str) -> Shots:
    if not shots:
        raise UsageError(f"{chooser} selects no photo")
    return shots


def _settled(recipe: Recipe) -> Recipe:
    """One spelling for equal runs."""
    matcher_class(recipe.matcher)
    grid = recipe.grid or relighter_class(recipe.relight).default_grid
    if recipe.relight == "none":
        return replace(recipe, lights=Recipe.lights, grid=None)
    return replace(recipe, grid=grid)


def _learns(recipe: Recipe) -> bool:
    """A run that does not is given an empty model, so that it cannot use one unnoticed."""
    if recipe.relight not in RELIGHTERS or recipe.matcher not in MATCHERS:
        return True
    try:
        relighter_class(recipe.relight)(Model())
        matcher_class(recipe.matcher)(Model())
    except MorfError:
        return True
    return False


def _folds(config: Config, photos: Shots, probes: Shots, align: Align) -> Iterator[Fold]:
    training, textures = config.training, select(Selection(role="texture"), photos)
    lit = select(Selection(role="train"), photos)
    if config.model or not (training or lit or config.folds):
        if not config.model and (config.textures or textures):
            raise UsageError("textures serve only in training: add folds, or photos to train on")
        file = config.model or DEFAULT_MODEL
        _refuse_seen(given_model(file).trained_on, probes)
        yield Fold(probes, file)
        return
    if training:
        lit, align = _some(select(training, photos), "[training]"), training.align or align
    if config.textures:
        textures = _some(select(config.textures, photos), "[textures]")
    people, count = sorted({shot.subject for shot in probes}), config.folds or 1
    for scored in (set(people[first::count]) for first in range(min(count, len(people)))):
        held_out = scored if config.folds else ()
        seen = tuple(shot for shot in lit or photos if shot.subject not in held_out)
        training_plan = TrainingPlan(seen, textures, align, _plug_ins(config))
        fold = Fold(tuple(shot for shot in probes if shot.subject in scored), training_plan)
        _refuse_seen({shot.subject for shot in (*seen, *textures)}, fold.probes)
        yield fold


def _plug_ins(config: Config) -> tuple[type[Relighter | Matcher], ...]:
    relighters = {name for each in config.runs for name in each.relight} - RELIGHTERS.keys()
    matchers = {name for each in config.runs for name in each.matcher} - MATCHERS.keys()
    return *map(relighter_class, sorted(relighters)), *map(matcher_class, sorted(matchers))


def _refuse_seen(trained_on: Iterable[str], probes: Sequence[Shot]) -> None:
    """A person is known by their name however it is written, or by their photos' folder."""
    seen = set(map(_plain, trained_on))
    names = {(shot.subject, PurePosixPath(shot.path).parent.name) for shot in probes}
    both = sorted(
        {
            name
            for name, folder in names
            if _plain(name) in seen or (_plain(folder) in seen and not folder.isdecimal())
        }
    )
    if both:
        raise UsageError(
            f"the model is trained on {len(both)} of the people to be scored "
            f"({', '.join(both[:3])}{', ...' * (len(both) > 3)}); use folds or another model, or "
            "if they are different people, rename them"
        )


def _plain(name: str) -> str:
    """Without case, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold())) or name
