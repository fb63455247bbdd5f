"""Checking, before its work counts, that a node sees the same files as the driver."""

import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from morf_dist.core import storage
from morf_dist.core.errors import MorfError
from morf_dist.execution.ray.executor import RayExecutor
from morf_dist.inputs.files import file_at, is_empty
from morf_dist.inputs.sources import Entry, list_source

HINT = "use S3 or a folder that all nodes share, and give every node the credentials"


def require_reachable(
    executor: RayExecutor,
    photos: object,
    read: storage.Location | None,
    written: storage.Location | None,
    nodes: Collection[str],
) -> None:
    targets = {storage.absolute(read): storage.absolute(read)} if read else {}
    if isinstance(photos, str | os.PathLike):
        targets |= {path: path for path in _first_photo(storage.absolute(photos))}
    with ExitStack() as markers:
        if written:
            location = storage.absolute(written)
            targets[location] = markers.enter_context(_marker(location))
        answers = executor.on_nodes(nodes, _problems, targets) if targets else {}
    problems = [f"{node} {text}" for node, texts in answers.items() for text in texts]
    if problems:
        raise MorfError("\n".join([*problems, HINT]))


def _first_photo(source: str) -> Iterator[str]:
    """A table's photos may be anywhere, and a folder may be an empty mount point."""
    with suppress(MorfError, StopIteration):
        entries = list_source(source, labelled=False)
        yield next(each.path for each in entries if isinstance(each, Entry))


@contextmanager
def _marker(location: str) -> Iterator[str]:
    """A new file where `location` is or will be. A folder of the same name proves nothing."""
    while not storage.is_s3(location) and not Path(location).is_dir():
        location = str(Path(location).parent)
    # A gallery that is being created puts up with no other kind of file.
    name = f".reach-{secrets.token_hex(8)}.partial"
    storage.write_bytes(f"{location}/{name}", b"")
    try:
        yield f"{location}/{name}"
    finally:
        with storage.explained("write", location):
            storage.open_store(location).delete(name)


def _problems(targets: dict[str, str]) -> list[str]:
    problems = []
    for location, target in targets.items():
        try:
            if not _exists(target):
                cause = "it does not exist" if target == location else "it is not shared"
                problems.append(f"cannot reach {location}: {cause}")
        except MorfError as error:
            problems.append(f"cannot reach {location}: {error}")
    return problems


def _exists(location: str) -> bool:
    if storage.is_s3(location):
        return not is_empty(location) or file_at(location).problem is None
    with storage.explained("read", location):
        return Path(location).exists()
