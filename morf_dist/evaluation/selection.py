"""The photos that a config's section selects."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from morf_dist.core.errors import Rejected, UsageError
from morf_dist.core.lights import obliquity
from morf_dist.core.results import Reject
from morf_dist.core.storage import absolute
from morf_dist.evaluation.config import Selection
from morf_dist.inputs.files import suffix
from morf_dist.inputs.sources import Entry, given_name, list_source
from morf_dist.inputs.tables import TABLE_SUFFIXES, read_table
from morf_dist.training.photos import light_of


@dataclass(frozen=True)
class Sample:
    """A photo of an experiment. One that cannot be read stays, since it counts as an error."""

    path: str
    subject: str
    entry: Entry | Reject = field(compare=False)
    relative_path: str = field(compare=False)
    """Its path below the source's folder, or as the table spells it."""
    columns: Mapping[str, str] = field(compare=False)

    @property
    def role(self) -> str:
        return self.columns.get("role", "").lower()

    @property
    def cells(self) -> dict[str, str]:
        """Its columns and `subject`, each by its `column_name`."""
        named = {**self.columns, "subject": self.subject}
        return {column_name(name): cell for name, cell in named.items()}

    @property
    def light(self) -> tuple[float, float] | None:
        with suppress(Rejected):
            return light_of(Entry(self.relative_path, columns=self.columns, base=""))
        return None

    @property
    def angle(self) -> float | None:
        """Of the light from the camera's axis. Rounded, so that a light on a limit is within it."""
        light = self.light
        return None if light is None else round(float(obliquity(np.array(light))), 6)

    def labelled(self, groups: Mapping[str, str | None]) -> Self:
        columns = {**self.columns, **{name: text for name, text in groups.items() if text}}
        subject = given_name(columns.pop("subject")) if "subject" in columns else self.subject
        entry = replace(self.entry, subject=subject)
        if isinstance(entry, Entry):
            entry = replace(entry, columns=columns)
        return replace(self, subject=subject, entry=entry, columns=columns)


Samples = tuple[Sample, ...]


def column_name(name: str) -> str:
    """As a table's header is read: in lower case, with `_` for spaces."""
    return "_".join(name.lower().split())


def select(selection: Selection, within: Samples = ()) -> Samples:
    """Photos of the selection's own source if it has one, else of `within`, in order of person."""
    samples: Iterable[Sample] = within
    if selection.source:
        named = bool(selection.match and "subject" in selection.match.groupindex)
        samples = _listed(selection.source, labelled=not named)
    people = defaultdict(list)
    for sample in _filtered(samples, selection):
        if not sample.subject:
            cause = f": {sample.entry.reason}" if isinstance(sample.entry, Reject) else ""
            raise UsageError(f"{sample.path} is of nobody{cause}")
        people[sample.subject].append(sample)
    others = {sample.subject for sample in _listed(selection.not_in)} if selection.not_in else set()
    names = [
        name
        for name, own in sorted(people.items())
        if selection.fewest_photos <= len(own) <= (selection.most_photos or len(own))
        and name not in others
    ]
    names = names[: selection.first_people][-(selection.last_people or 0) :]
    return tuple(sample for name in names for sample in people[name][: selection.first_photos])


def _filtered(samples: Iterable[Sample], selection: Selection) -> Iterator[Sample]:
    for sample in samples:
        if selection.role not in (None, sample.role):
            continue
        if selection.match:
            if not (found := selection.match.search(sample.relative_path)):
                continue
            sample = sample.labelled(found.groupdict()) if selection.match.groupindex else sample
        if selection.exclude and selection.exclude.search(sample.relative_path):
            continue
        if selection.most_angle is None or (
            (angle := sample.angle) is not None and angle <= selection.most_angle
        ):
            yield sample


def _listed(source: str, labelled: bool = True) -> Iterator[Sample]:
    entries = list_source(source, labelled=labelled)
    if suffix(source) not in TABLE_SUFFIXES:
        folder = absolute(source)
        for entry in entries:
            relative_path = entry.path.removeprefix(folder).lstrip("/")
            yield Sample(entry.path, entry.subject or "", entry, relative_path, {})
        return
    # A rejected entry has lost its row's cells, and with them its role.
    for entry, row in zip(entries, read_table(source, ["path"]), strict=True):
        columns = {name: cell for name, cell in row.cells.items() if name != "subject"}
        relative_path = columns.pop("path").replace("\\", "/")
        yield Sample(entry.path, entry.subject or "", entry, relative_path, columns)
