"""From a config to an experiment: who is enrolled, who is scored, and by which model."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import get_args

from morf_dist.api.inputs import load_model
from morf_dist.api.models import chosen_model
from morf_dist.core.errors import MorfError, UsageError
from morf_dist.core.model import Model
from morf_dist.core.network_file import BUILT_IN, NetworkFile
from morf_dist.core.settings import Align, Recipe
from morf_dist.evaluation.config import DEFAULT_MODEL, Config, Role, Selection
from morf_dist.evaluation.selection import Sample, Samples, column_name, select
from morf_dist.matching.matcher import MATCHERS, Matcher, matcher_class
from morf_dist.relighting.relighter import RELIGHTERS, Relighter, relighter_class

MOST_GROUPS = 1000
"""Of one column that rates are reported by."""


@dataclass(frozen=True)
class TrainingPlan:
    """A model that is yet to be trained."""

    lit: Samples
    textures: Samples
    align: Align
    plug_ins: tuple[type[Relighter | Matcher], ...]


@dataclass(frozen=True)
class Fold:
    """Probes, and a model that has seen none of their people."""

    probes: Samples
    model: TrainingPlan | str | None
    """What to train, the model's file, or None if the run learns nothing."""


@dataclass(frozen=True)
class Experiment:
    name: str
    config: Config
    gallery: Samples
    probes: Samples
    runs: dict[Recipe, list[Fold]]
    by: list[str]
    """The columns by whose values the probes are grouped."""
    network: NetworkFile

    def subset(self, probe: Sample) -> str | None:
        """As the table says, or else numbered by the light's angle."""
        if named := probe.columns.get("subset"):
            return named
        if (angle := probe.angle) is None:
            return probe.columns.get("light") or None
        return str(bisect_left(sorted(self.config.subset_angles), angle) + 1)


def plan(name: str, config: Config) -> Experiment:
    """Everything that can be checked without decoding a photo is checked here."""
    photos = _non_empty(select(config.photos), "[photos]")
    gallery, probes = _gallery_and_probes(config, photos)
    by = _grouping_columns(config, probes)
    network = chosen_model(Model(), config.network, config.channels, config.pixels).network
    folds: dict[Align | None, list[Fold]] = {None: [Fold(probes, None)]}
    runs = {}
    for recipe in (_canonical(recipe) for each in config.runs for recipe in each.recipes()):
        if recipe.matcher == "onnx" and network == BUILT_IN:
            raise UsageError(
                "the onnx matcher needs your network's file: set `network`, or --network"
            )
        align = recipe.align if _learns(recipe, network) else None
        if align and align not in folds:
            folds[align] = list(_folds(config, photos, probes, align))
        runs[recipe] = folds[align]
    return Experiment(name, config, gallery, probes, runs, by, network)


def network_for(recipe: Recipe, network: NetworkFile) -> NetworkFile:
    """`network` if the run's matcher takes one, or else the built-in one."""
    return network if matcher_class(recipe.matcher).takes_network else BUILT_IN


def given_model(file: str | None) -> Model:
    return Model() if file is None else load_model(None if file == DEFAULT_MODEL else file)


def _gallery_and_probes(config: Config, photos: Samples) -> tuple[Samples, Samples]:
    if config.gallery:
        gallery = _non_empty(select(config.gallery, photos), "[gallery]")
        taken = {sample.path for sample in gallery}
        rest = tuple(sample for sample in photos if sample.path not in taken)
    else:
        _check_roles(photos)
        gallery = _non_empty(select(Selection(role="gallery"), photos), "the role gallery")
        rest = _non_empty(select(Selection(role="probe"), photos), "the role probe")
    probes = _non_empty(select(config.probes, rest), "[probes]")
    if both := {sample.path for sample in gallery} & {sample.path for sample in probes}:
        raise UsageError(f"{min(both)} is both in the gallery and a probe")
    _check_spelling({sample.subject for sample in gallery}, {sample.subject for sample in probes})
    return gallery, probes


def _check_spelling(enrolled: set[str], probed: set[str]) -> None:
    """The probes may all be strangers, but not just because names are written in another way."""
    spellings = {_bare_name(name): name for name in sorted(enrolled)}
    alike = [name for name in sorted(probed) if _bare_name(name) in spellings]
    if alike and enrolled.isdisjoint(probed):
        raise UsageError(
            "no probe shows a person of the gallery; the two must spell names alike, unlike "
            f"{spellings[_bare_name(alike[0])]!r} and {alike[0]!r}"
        )


def _grouping_columns(config: Config, probes: Samples) -> list[str]:
    columns = list(dict.fromkeys(map(column_name, config.by)))
    for column in columns:
        values = {sample.cells.get(column) for sample in probes}
        if values == {None}:
            known = ", ".join(sorted({name for sample in probes for name in sample.cells}))
            raise UsageError(f"the probes have no column {column!r} to report by, only {known}")
        if len(values) > MOST_GROUPS:
            raise UsageError(
                f"the column {column!r} has {len(values):,} values, and rates are reported by "
                f"at most {MOST_GROUPS:,}"
            )
    return columns


def _check_roles(photos: Samples) -> None:
    for sample in photos:
        if "role" not in sample.columns:
            raise UsageError("the photos have no role column, and there is no [gallery] section")
        if sample.role not in get_args(Role):
            raise UsageError(
                f"{sample.path} has the role {sample.role!r}; "
                f"give one of {', '.join(get_args(Role))}"
            )


def _non_empty(samples: Samples, chooser: str) -> Samples:
    if not samples:
        raise UsageError(f"{chooser} selects no photo")
    return samples


def _canonical(recipe: Recipe) -> Recipe:
    """One spelling for equal runs."""
    matcher_class(recipe.matcher)
    grid = recipe.grid or relighter_class(recipe.relight).default_grid
    if recipe.relight == "none":
        return replace(recipe, lights=Recipe.lights, grid=None)
    return replace(recipe, grid=grid)


def _learns(recipe: Recipe, network: NetworkFile) -> bool:
    """A run that does not is given an empty model, so that it cannot use one unnoticed."""
    if recipe.relight not in RELIGHTERS or recipe.matcher not in MATCHERS:
        return True
    empty = Model(network=network_for(recipe, network))
    try:
        relighter_class(recipe.relight)(empty)
        matcher_class(recipe.matcher)(empty)
    except MorfError:
        return True
    return False


def _folds(config: Config, photos: Samples, probes: Samples, align: Align) -> Iterator[Fold]:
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
        lit, align = _non_empty(select(training, photos), "[training]"), training.align or align
    if config.textures:
        textures = _non_empty(select(config.textures, photos), "[textures]")
    people, count = sorted({sample.subject for sample in probes}), config.folds or 1
    for scored in (set(people[first::count]) for first in range(min(count, len(people)))):
        held_out = scored if config.folds else ()
        seen = tuple(sample for sample in lit or photos if sample.subject not in held_out)
        training_plan = TrainingPlan(seen, textures, align, _plug_ins(config))
        fold = Fold(tuple(sample for sample in probes if sample.subject in scored), training_plan)
        _refuse_seen({sample.subject for sample in (*seen, *textures)}, fold.probes)
        yield fold


def _plug_ins(config: Config) -> tuple[type[Relighter | Matcher], ...]:
    relighters = {name for each in config.runs for name in each.relight} - RELIGHTERS.keys()
    matchers = {name for each in config.runs for name in each.matcher} - MATCHERS.keys()
    return *map(relighter_class, sorted(relighters)), *map(matcher_class, sorted(matchers))


def _refuse_seen(trained_on: Iterable[str], probes: Sequence[Sample]) -> None:
    """A person is known by their name however it is written, or by their photos' folder."""
    seen = set(map(_bare_name, trained_on))
    names = {(sample.subject, PurePosixPath(sample.path).parent.name) for sample in probes}
    both = sorted(
        {
            name
            for name, folder in names
            if _bare_name(name) in seen or (_bare_name(folder) in seen and not folder.isdecimal())
        }
    )
    if both:
        raise UsageError(
            f"the model is trained on {len(both)} of the people to be scored "
            f"({', '.join(both[:3])}{', ...' * (len(both) > 3)}); use folds or another model, or "
            "if they are different people, rename them"
        )


def _bare_name(name: str) -> str:
    """Without case, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold())) or name
