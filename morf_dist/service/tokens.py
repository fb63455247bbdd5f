"""Who may do what. Only digests of the tokens are kept, so none reaches Ray's stores or logs."""

import hashlib
import hmac
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from morf_dist.core.errors import UsageError

FULL_VARIABLE, SEARCH_VARIABLE = "MORF_TOKEN", "MORF_SEARCH_TOKEN"
SHORTEST = 16


class Right(IntEnum):
    NONE = 0
    SEARCH = 1
    FULL = 2


@dataclass(frozen=True)
class Tokens:
    digests: Mapping[Right, bytes] = field(repr=False)

    @classmethod
    def read(cls, environment: Mapping[str, str]) -> "Tokens":
        digests = {}
        for right, variable in (Right.FULL, FULL_VARIABLE), (Right.SEARCH, SEARCH_VARIABLE):
            token = environment.get(variable, "").strip()
            if not token and right is Right.SEARCH:
                continue
            if not re.fullmatch(f"[!-~]{{{SHORTEST},}}", token):
                raise UsageError(
                    f"{variable} must be at least {SHORTEST} ASCII characters without spaces; "
                    "`openssl rand -hex 24` makes a good one"
                )
            digests[right] = _digest(token)
        if digests[Right.FULL] == digests.get(Right.SEARCH):
            raise UsageError(f"{SEARCH_VARIABLE} must differ from {FULL_VARIABLE}")
        return cls(digests)

    def right(self, authorization: str) -> Right:
        """What the value of an Authorization header allows."""
        scheme, _, token = authorization.partition(" ")
        given = _digest(token.strip() if scheme.lower() == "bearer" else "")
        held = [right for right, known in self.digests.items() if hmac.compare_digest(known, given)]
        return max(held, default=Right.NONE)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
