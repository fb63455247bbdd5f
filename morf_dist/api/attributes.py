"""Attributes that come as arguments, so that a bad one is wrong usage."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral

from morf_dist.core.attributes import attribute_key, checked_attributes
from morf_dist.core.errors import Rejected, UsageError


def given_attributes(attributes: Mapping[str, str | int]) -> dict[str, str]:
    """As they are stored: 7 is "7", and an empty value is none."""
    for key, value in attributes.items():
        if isinstance(value, bool) or not isinstance(value, str | Integral):
            raise UsageError(f"the attribute {key!r} must be text or a whole number")
    with _as_usage_error():
        pairs = zip(map(_text, attributes), map(str, attributes.values()), strict=True)
        return checked_attributes(dict(pairs))


def given_keys(keys: str | Iterable[str]) -> list[str]:
    with _as_usage_error():
        given = [keys] if isinstance(keys, str) else keys
        return list(checked_attributes({attribute_key(_text(key)): "any" for key in given}))


def attribute_pairs(texts: Iterable[str]) -> dict[str, str]:
    """From texts of the form KEY=VALUE."""
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise UsageError(f"an attribute is given as KEY=VALUE, not as {text!r}")
        if pairs.setdefault(key.strip(), value) != value:
            raise UsageError(f"the attribute {key!r} is given two values")
    return pairs


def _text(key: object) -> str:
    if not isinstance(key, str):
        raise UsageError(f"an attribute's key is text, not {key!r}")
    return key


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except Rejected as error:
        raise UsageError(str(error)) from error
