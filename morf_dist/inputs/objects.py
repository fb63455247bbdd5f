"""Listing an S3 prefix, whatever its keys hold."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from morf_dist.core.boto import s3_client, send
from morf_dist.core.storage import (
    StorageError,
    Unavailable,
    bucket_and_key,
    explained,
    open_store,
)

_ODD = re.compile(r"/\.{0,2}/|[\x00-\x1f\x7f]")
_REFUSED_KEY = re.compile("invalid path|path segment", re.IGNORECASE)


class Object(NamedTuple):
    key: str
    """From the prefix on."""
    size: int
    e_tag: str | None


def is_odd(url: str) -> bool:
    """Whether obstore refuses the object's key, so that it cannot be read."""
    return bool(_ODD.search(url.removeprefix("s3://")))


def objects_below(prefix: str) -> Iterator[Object]:
    """In the order of their keys."""
    last = ""
    try:
        with explained("list", prefix):
            for page in open_store(prefix).list(chunk_size=1000):
                for found in page:
                    yield Object(last := found["path"], found["size"], found["e_tag"])
    except StorageError as error:
        if not _REFUSED_KEY.search(str(error)):
            raise
        yield from _listed_by_botocore(prefix, after=last)


def _listed_by_botocore(prefix: str, after: str) -> Iterator[Object]:
    """Slower than obstore, which gives up at the page that holds an odd key."""
    from botocore.exceptions import BotoCoreError, ClientError

    bucket, folder = bucket_and_key(prefix)
    folder = f"{folder}/" if folder else ""
    start = {"StartAfter": folder + after} if after else {}
    try:
        client = s3_client()
        while True:
            page = send(client.list_objects_v2, Bucket=bucket, Prefix=folder, **start)
            for found in page.get("Contents", []):
                yield Object(found["Key"].removeprefix(folder), found["Size"], found.get("ETag"))
            if not page.get("IsTruncated"):
                return
            start = {"ContinuationToken": page["NextContinuationToken"]}
    except (BotoCoreError, ClientError) as error:
        raise Unavailable(f"cannot list {prefix}: {error}") from error
