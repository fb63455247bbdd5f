"""Finding a relighter or matcher by its built-in name or as `module:Class`."""

import pkgutil
from collections.abc import Mapping
from typing import TypeVar

from morf_dist.core.errors import UsageError

T = TypeVar("T")


def find_class(name: str, built_in: Mapping[str, str], base: type[T]) -> type[T]:
    kind = base.__name__.lower()
    target = built_in.get(name, name)
    if ":" not in target:
        raise UsageError(f"unknown {kind} {name!r}; give module:Class or {', '.join(built_in)}")
    try:
        found = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"cannot load the {kind} {name!r}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UsageError(f"{name!r} is not a subclass of morf_dist.{base.__name__}")
    return found
