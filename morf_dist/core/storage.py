"""Locations, which are paths or s3:// URLs, and whole files at them."""

import html
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from morf_dist.core import outages
from morf_dist.core.errors import MorfError, UsageError

if TYPE_CHECKING:
    from obstore import GetOptions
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
_CHUNK_BYTES = 2**16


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


def anchored(location: Location) -> str:
    """Like `absolute`, but its links are kept, and so it follows them when they are changed."""
    return absolute(location) if is_s3(location) else str(_path(location).absolute())


def _path(location: Location) -> Path:
    if "://" in os.fspath(location):
        raise UsageError(f"{os.fspath(location)} is neither a path nor an s3:// URL")
    return Path(os.path.expanduser(location))  # noqa: PTH111 (Path raises on ~a.jpg)


def bucket_and_key(location: Location) -> tuple[str, str]:
    bucket, _, key = absolute(location).removeprefix("s3://").partition("/")
    return bucket, key


def open_store(location: Location, upload_bytes: int = 0) -> "LocalStore | S3Store":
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
    return _s3_store(*bucket_and_key(location), settings, outages.stall_limit(upload_bytes))


@lru_cache(maxsize=16)
def _s3_store(
    bucket: str, prefix: str, settings: frozenset[tuple[str, str]], stall: float
) -> "S3Store":
    """Kept for its open connections. The store reads the AWS variables by itself."""
    from obstore.store import S3Store

    return S3Store(
        bucket,
        prefix=prefix or None,
        checksum_algorithm="SHA256",  # Buckets with Object Lock refuse writes without one.
        client_options={
            "allow_http": any(value.startswith("http://") for _, value in settings),
            "read_timeout": timedelta(seconds=stall),
            "timeout": timedelta(days=365),  # It covers a whole download, and cannot be off.
        },
        retry_config={
            "max_retries": 10**6,
            "retry_timeout": timedelta(seconds=outages.PATIENCE + stall),
            "backoff": {
                "init_backoff": timedelta(seconds=outages.FIRST_PAUSE),
                "max_backoff": timedelta(seconds=outages.LONGEST_PAUSE),
            },
        },
    )


@contextmanager
def explained(action: str, location: Location) -> Iterator[None]:
    """Turns a failure of the disk or the server into `cannot ACTION LOCATION: cause`.

    It is a `StorageError` if this one file is at fault, and `Unavailable` otherwise.
    """
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError):
            from obstore.exceptions import BaseError

            if not isinstance(error, BaseError):
                raise
        failure = f"cannot {action} {os.fspath(location)}"
        cause = _cause(error)
        if outages.is_outage(error):
            raise Unavailable(f"{failure}: {cause}") from error
        # obstore's error is a generic one if the object vanishes before a download resumes.
        if isinstance(error, FileNotFoundError) or "<Code>NoSuchKey<" in str(error):
            raise NotFound(f"{failure}: it does not exist") from error
        raise StorageError(f"{failure}: {cause}") from error


def _cause(error: Exception) -> str:
    """The system's or the server's own words, if there are any."""
    text = str(error).partition("Debug source")[0].strip()
    if answer := re.search(r"<Code>(.*?)</Code>\s*<Message>(.*?)</Message>", text):
        return f"{html.unescape(answer[2]).rstrip('.')} ({answer[1]})"
    return getattr(error, "strerror", None) or text


def bucket_of(location: Location, upload_bytes: int = 0) -> "tuple[LocalStore | S3Store, str]":
    """The store of an S3 location's whole bucket, and the location's key in it."""
    bucket, key = bucket_and_key(location)
    return open_store(f"s3://{bucket}", upload_bytes), key


def read_bytes(location: Location) -> bytes:
    if is_s3(location):
        return b"".join(read_chunks(location))
    with explained("read", location):
        return _path(location).read_bytes()


def read_start(location: Location, size: int) -> bytes:
    """The first `size` bytes of a file, or all of a shorter one."""
    with explained("read", location):
        if is_s3(location):
            store, key = bucket_of(location)
            return bytes(outages.patiently(lambda: store.get_range(key, start=0, end=size)))
        with _path(location).open("rb") as file:
            return file.read(size)


def read_chunks(location: Location) -> Iterator[bytes]:
    """A file piece by piece. A download may take any time, and resumes where it broke off."""
    with explained("read", location):
        if is_s3(location):
            yield from _download(location)
        else:
            with _path(location).open("rb") as file:
                yield from iter(lambda: file.read(_CHUNK_BYTES), b"")


def _download(location: Location) -> Iterator[bytes]:
    store, key = bucket_of(location)
    options: GetOptions = {}
    stream, received = None, 0

    def next_chunk() -> bytes:
        nonlocal stream
        # Put back only after a success, so that the next try opens a new one.
        current, stream = stream, None
        if current is None:
            if received:
                options["range"] = {"offset": received}
            response = store.get(key, options=options)
            options["if_match"] = response.meta["e_tag"]
            current = response.stream(_CHUNK_BYTES)
        chunk = bytes(next(current, b""))
        stream = current
        return chunk

    while chunk := outages.patiently(next_chunk):
        received += len(chunk)
        yield chunk


def write_bytes(location: Location, data: bytes, *, exclusive: bool = False) -> None:
    """Writes all of `data` durably or none of it, for the owner's eyes alone.

    If `exclusive`, the first writer wins, and `AlreadyExists` means that other data is there for
    certain. After any other error the write may have happened, or on S3 may yet happen.
    """
    try:
        with explained("write", location):
            if is_s3(location):
                _write_object(location, data, exclusive)
            elif (path := _path(location)).is_char_device() or path.is_fifo():
                path.write_bytes(data)  # A rename would replace /dev/null itself.
            else:
                _write_file(Path(absolute(location)), data, exclusive)
    except AlreadyExists:
        # When a reply is lost, S3 and NFS clients send again and collide with themselves.
        if read_bytes(location) != data:
            raise


def _write_object(location: Location, data: bytes, exclusive: bool) -> None:
    from obstore.exceptions import AlreadyExistsError

    store, key = bucket_of(location, len(data))

    def put() -> None:
        try:
            # The parts of an interrupted multipart upload would stay in the bucket, unlisted.
            store.put(key, data, mode="create" if exclusive else "overwrite", use_multipart=False)
        except AlreadyExistsError as error:
            # S3 also answers so while another write is under way, which may be this one's own
            # earlier try and may land or fail. Only an object that is there settles it.
            with suppress(FileNotFoundError):
                store.head(key)
                raise AlreadyExists(f"{os.fspath(location)} already exists") from error
            raise

    outages.patiently(
        put,
        lambda error: isinstance(error, AlreadyExistsError) or outages.is_broken_connection(error),
        len(data),
    )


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
