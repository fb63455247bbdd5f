"""Locations, which are paths or s3:// URLs, and whole files at them."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from morf_dist.core.errors import MorfError, UsageError

if TYPE_CHECKING:
    from obstore.store import LocalStore, S3Store

Location = str | os.PathLike[str]

# Each group is one way to say where credentials are. Given none of them, S3 clients ask the
# cloud's metadata address, which a program that holds faces must not do unasked.
_CREDENTIALS = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
)


class StorageError(MorfError):
    """A file could not be read or written."""


class Unavailable(MorfError):
    """The server or the disk is out of service. No one file is at fault, so the job fails."""


class NotFound(StorageError):
    pass


class AlreadyExists(StorageError):
    pass


def is_s3(location: Location) -> bool:
    return os.fspath(location).startswith("s3://")


def absolute(location: Location) -> str:
    """The one spelling of `location`, which means the same from any working folder."""
    if is_s3(location):
        return os.fspath(location).rstrip("/")
    return os.path.realpath(_path(location))


def _path(location: Location) -> Path:
    if "://" in os.fspath(location):
        raise UsageError(f"{os.fspath(location)} is neither a path nor an s3:// URL")
    return Path(os.path.expanduser(location))  # noqa: PTH111 (Path raises on ~a.jpg)


def bucket_and_key(location: Location) -> tuple[str, str]:
    bucket, _, key = absolute(location).removeprefix("s3://").partition("/")
    return bucket, key


def open_store(location: Location) -> "LocalStore | S3Store":
    """The obstore store below a folder or prefix. Use it within `explained`."""
    from obstore.store import LocalStore

    if not is_s3(location):
        return LocalStore(absolute(location))
    settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    named = any(all(os.environ.get(name) for name in group) for group in _CREDENTIALS)
    if not named and os.environ.get("MORF_INSTANCE_CREDENTIALS") != "1":
        raise UsageError(
            f"no credentials for {os.fspath(location)}: set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, or MORF_INSTANCE_CREDENTIALS=1 to use this machine's role"
        )
    return _s3_store(*bucket_and_key(location), settings)


@lru_cache(maxsize=16)
def _s3_store(bucket: str, prefix: str, settings: frozenset[tuple[str, str]]) -> "S3Store":
    """Kept for its open connections. The store reads the AWS variables by itself."""
    from obstore.store import S3Store

    return S3Store(
        bucket,
        prefix=prefix or None,
        client_options={
            "allow_http": any(value.startswith("http://") for _, value in settings),
            "timeout": timedelta(minutes=5),
        },
        retry_config={"max_retries": 6, "retry_timeout": timedelta(minutes=1)},
    )


@contextmanager
def explained(action: str, location: Location) -> Iterator[None]:
    """Turns a failure of the disk or the server into `cannot ACTION LOCATION: cause`."""
    failure = f"cannot {action} {os.fspath(location)}"
    try:
        yield
    except FileNotFoundError as error:
        raise NotFound(f"{failure}: it does not exist") from error
    except OSError as error:
        raise StorageError(f"{failure}: {error.strerror or error}") from error
    except Exception as error:
        from obstore.exceptions import BaseError

        if not isinstance(error, BaseError):
            raise
        raise StorageError(
            f"{failure}: {str(error).partition('Debug source')[0].strip()}"
        ) from error


def bucket_of(location: Location) -> "tuple[LocalStore | S3Store, str]":
    """The store of an S3 location's whole bucket, and the location's key in it."""
    bucket, key = bucket_and_key(location)
    return open_store(f"s3://{bucket}"), key


def read_bytes(location: Location) -> bytes:
    with explained("read", location):
        if not is_s3(location):
            return _path(location).read_bytes()
        store, key = bucket_of(location)
        return bytes(store.get(key).bytes())


def write_bytes(location: Location, data: bytes, *, exclusive: bool = False) -> None:
    """Writes all of `data` durably or none of it, for the owner's eyes alone.

    If `exclusive`, exactly one of several writers succeeds; the others get `AlreadyExists`.
    """
    with explained("write", location):
        if is_s3(location):
            _write_object(location, data, exclusive)
        elif (path := _path(location)).is_char_device() or path.is_fifo():
            path.write_bytes(data)  # A rename would replace /dev/null itself.
        else:
            _write_file(Path(absolute(location)), data, exclusive)


def _write_object(location: Location, data: bytes, exclusive: bool) -> None:
    from obstore.exceptions import AlreadyExistsError

    store, key = bucket_of(location)
    try:
        # The parts of an interrupted multipart upload would stay in the bucket, unlisted.
        store.put(key, data, mode="create" if exclusive else "overwrite", use_multipart=False)
    except AlreadyExistsError as error:
        raise AlreadyExists(f"{os.fspath(location)} already exists") from error


def _write_file(path: Path, data: bytes, exclusive: bool) -> None:
    make_folder(path.parent)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        (os.link if exclusive else os.replace)(partial, path)
    except FileExistsError as error:
        raise AlreadyExists(f"{path} already exists") from error
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def make_folder(path: Path) -> None:
    """Creates `path` and any missing parents, durably and private to the owner."""
    if not path.exists():
        make_folder(path.parent)
        path.mkdir(0o700, exist_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
