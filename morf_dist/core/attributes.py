"""A person's attributes, such as an employee number: their limits, and edits to them."""

import hashlib
import unicodedata
from collections.abc import Mapping
from dataclasses import replace

from morf_dist.core.errors import Rejected
from morf_dist.core.person import Person, is_plain

MAX_ATTRIBUTES = 32
MAX_KEY_LENGTH = 64
MAX_VALUE_LENGTH = 1024


def attribute_key(text: str) -> str:
    key = _checked(text, "an attribute's key", MAX_KEY_LENGTH)
    if not key or "=" in key:
        raise Rejected(f"an attribute's key cannot be empty or hold '=', as {key!r} does")
    return key


def checked_attributes(attributes: Mapping[str, str]) -> dict[str, str]:
    """Trimmed, with accents composed, and without the empty values. Raises `Rejected`."""
    if len(attributes) > MAX_ATTRIBUTES:
        raise Rejected(f"a person has at most {MAX_ATTRIBUTES} attributes")
    pairs = ((attribute_key(key), value) for key, value in attributes.items())
    values = {k: _checked(v, f"the attribute {k!r}", MAX_VALUE_LENGTH) for k, v in pairs}
    return {key: value for key, value in values.items() if value}


def fingerprint(key: str, value: str) -> str:
    """Enough to know a value when it returns. An empty one stands for the key's removal."""
    return hashlib.blake2b(f"{key}={value}".encode(), digest_size=8).hexdigest()


def with_attributes(person: Person, attributes: Mapping[str, str]) -> Person:
    """The person with just these attributes, and a fingerprint of each value that they lose."""
    lost = [pair for pair in person.attributes.items() if pair not in attributes.items()]
    lost += [(key, "") for key in person.attributes if key not in attributes]
    superseded = {*person.superseded, *(fingerprint(*pair) for pair in lost)}
    return replace(person, attributes=dict(attributes), superseded=tuple(sorted(superseded)))


def _checked(text: str, what: str, longest: int) -> str:
    text = unicodedata.normalize("NFC", text).strip()
    if len(text) > longest:
        raise Rejected(f"{what} is longer than {longest:,} characters")
    if not is_plain(text):
        raise Rejected(f"{what} holds a line break or control character, or is not valid Unicode")
    return text
