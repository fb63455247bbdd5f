"""One version of a gallery, and the change from one version to another."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple


@dataclass(frozen=True)
class SegmentInfo:
    id: str
    people: int
    photos: int
    checksum: int
    retired: tuple[int, ...] = ()
    """The people, by position, who have been removed or now live in another segment."""

    @property
    def live(self) -> list[int]:
        """The positions of the people who count."""
        return sorted(set(range(self.people)).difference(self.retired))


class Address(NamedTuple):
    segment: str
    position: int


@dataclass(frozen=True)
class Change:
    """New values by key. None drops a segment for ever, lifts a tombstone or ends a setting."""

    segments: Mapping[str, SegmentInfo | None] = field(default_factory=dict)
    tombstones: Mapping[str, int | None] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __or__(self, later: "Change") -> "Change":
        return Change(
            {**self.segments, **later.segments},
            {**self.tombstones, **later.tombstones},
            {**self.settings, **later.settings},
        )

    @property
    def dropped(self) -> list[str]:
        return [key for key, info in self.segments.items() if info is None]


@dataclass(frozen=True)
class Snapshot:
    version: int = 0
    segments: Mapping[str, SegmentInfo] = field(default_factory=dict)
    """The live segments by id, oldest first."""
    dropped: frozenset[str] = frozenset()
    """Segments that no later version may hold, whether or not an earlier one did."""
    tombstones: Mapping[str, int] = field(default_factory=dict)
    """Salted hashes of erased names and photos, each with the version that erased it."""
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, version: int, history: Change) -> "Snapshot":
        return cls(
            version,
            {key: info for key, info in history.segments.items() if info},
            frozenset(history.dropped),
            {key: since for key, since in history.tombstones.items() if since},
            {key: value for key, value in history.settings.items() if value is not None},
        )

    @cached_property
    def people(self) -> int:
        return sum(info.people - len(info.retired) for info in self.segments.values())

    def retiring(self, addresses: Iterable[Address]) -> Change:
        """The change that retires people, and drops the segments that nobody is left in."""
        changed: dict[str, SegmentInfo] = {}
        for segment, position in addresses:
            info = changed.get(segment, self.segments[segment])
            changed[segment] = replace(info, retired=tuple(sorted({*info.retired, position})))
        return Change({key: info if info.live else None for key, info in changed.items()})
