"""botocore, for the few S3 requests that obstore cannot make."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from morf_dist.core import outages

_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


def s3_client() -> Any:
    """A client of the server that `open_store` uses. Call that first: it checks for credentials."""
    from botocore.config import Config
    from botocore.session import Session

    def setting(*names: str) -> str | None:
        return next(filter(None, map(os.environ.get, names)), None)

    # The store knows nothing of profiles and ~/.aws, so a stale one must not count here either.
    ignored = {"profile": None, "config_file": os.devnull, "credentials_file": os.devnull}
    session = Session({name: (None, None, value, None) for name, value in ignored.items()})
    return session.create_client(
        "s3",
        config=Config(
            connect_timeout=outages.STALL,
            read_timeout=outages.STALL,
            retries={"total_max_attempts": 1},
        ),
        region_name=setting("AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1",
        endpoint_url=setting("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
    )


def send(request: Callable[..., Any], **arguments: Any) -> Any:
    """botocore limits the number of tries, and riding out an outage takes a limit of time."""
    from botocore import exceptions, parsers

    def may_pass(error: Exception) -> bool:
        if isinstance(error, exceptions.ClientError):
            return error.response["ResponseMetadata"]["HTTPStatusCode"] in _PASSING_STATUSES
        broken = exceptions.ConnectionError, exceptions.HTTPClientError, parsers.ResponseParserError
        return isinstance(error, broken)

    return outages.patiently(partial(request, **arguments), may_pass)
