"""Published networks' files: from the user's own folder, from the cache, or from their makers."""

import hashlib
import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from morf_dist.core.errors import MorfError
from morf_dist.core.storage import NotFound, read_bytes

FOLDER_VARIABLE = "MORF_NETWORKS"
SECONDS_OF_SILENCE = 30

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Download:
    file_name: str
    sha256: str
    urls: tuple[str, ...]
    """Tried in order."""
    terms: str

    def read(self) -> bytes:
        """The file, checked against its SHA-256 wherever it comes from."""
        if folder := os.environ.get(FOLDER_VARIABLE):
            with suppress(NotFound):
                data = read_bytes(path := f"{folder}/{self.file_name}")
                if not self._is_whole(data):
                    raise MorfError(
                        f"{path} is not the published file, whose SHA-256 is {self.sha256}"
                    )
                return data
        cached = platformdirs.user_cache_path("morf_dist") / "networks" / self.file_name
        with suppress(NotFound):
            if self._is_whole(data := read_bytes(cached)):
                return data
        self._fetch(cached)
        return read_bytes(cached)

    def _is_whole(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.sha256

    def _fetch(self, target: Path) -> None:
        import pooch

        _log.warning("Downloading %s. %s", self.file_name, self.terms)
        pooch.get_logger().setLevel(logging.WARNING)
        downloader = pooch.HTTPDownloader(timeout=SECONDS_OF_SILENCE)
        failures = []
        for url in self.urls:
            try:
                pooch.retrieve(url, self.sha256, target.name, target.parent, downloader=downloader)
                return
            except (OSError, ValueError) as error:  # Pooch's for a wrong hash is a ValueError.
                failures.append(f"  {url}: {error}\n")
        raise MorfError(
            f"cannot download {self.file_name}:\n{''.join(failures)}Fetch it some other way, and "
            f"save it as {target}, or in a folder that {FOLDER_VARIABLE} names"
        )
