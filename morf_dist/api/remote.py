"""The gallery behind a running `morf serve`, searched as if it were open here."""

import ipaddress
import json
import logging
import os
import random
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import urlencode

import urllib3

from morf_dist.core.errors import MorfError, Rejected, UsageError
from morf_dist.core.results import Candidate, Reject, Result
from morf_dist.core.settings import Align
from morf_dist.execution.streaming import map_batches
from morf_dist.faces.packing import MEDIA_TYPE, pack_face
from morf_dist.gallery.errors import UnknownPerson
from morf_dist.search.probes import FoundFace, Probe
from morf_dist.search.searcher import BATCH

PATIENCE = 120.0
"""Seconds for which a busy or restarting service is tried again."""
# A request stays under the service's 64 MiB, with room for its headings.
MAX_IMAGE_BYTES = 63 << 20

_BATCH_BYTES = 16 << 20
# Enough in flight to fill the batches of a large gallery.
_REQUESTS = 8
_TRY_AGAIN = (429, 502, 503, 504)
_ERRORS = {400: UsageError, 401: UsageError, 403: UsageError}

_log = logging.getLogger(__name__)


class _Upload(NamedTuple):
    data: bytes
    media_type: str = "application/octet-stream"


class Remote:
    """Files are read here and sent as bytes; of a video, only aligned faces are sent."""

    def __init__(self, url: str) -> None:
        self._url = _checked(url)
        self._authorization = f"Bearer {_token()}"
        self._http = urllib3.PoolManager(
            maxsize=2 * _REQUESTS, retries=False, timeout=urllib3.Timeout(connect=10, read=PATIENCE)
        )
        self._closed = threading.Event()
        self._has_answered = False

    def close(self) -> None:
        self._closed.set()
        self._http.clear()

    def identify(self, probes: Iterable[Probe], **options: Any) -> Iterator[Result]:
        job = partial(self.identify_batch, **options)
        answers = map_batches(job, probes, BATCH, _REQUESTS // 2)
        return (result for answer in answers for result in answer)

    def identify_batch(self, probes: Sequence[Probe], **options: Any) -> list[list[Result]]:
        if not probes:
            self._send([_Upload(b"")], options)
        answers = chain.from_iterable(self._answers(part, options) for part in _parts(probes))
        return [
            [replace(result, probe=probe.path) for result in answer]
            for probe, answer in zip(probes, answers, strict=True)
        ]

    def verify(
        self, subject: str, probe: Probe, *, fpir: float, align: Align | None = None
    ) -> Result:
        upload = _upload(probe)
        if isinstance(upload, Result):
            return upload
        options = {"subject": subject, "fpir": fpir, "align": align}
        return replace(_result(self._post("/verify", options, *upload)), probe=probe.path)

    def _answers(self, part: list[_Upload | Result], options: dict[str, Any]) -> list[list[Result]]:
        uploads = [each for each in part if isinstance(each, _Upload)]
        answers = iter(self._send(uploads, options) if uploads else ())
        return [[each] if isinstance(each, Result) else next(answers) for each in part]

    def _send(self, uploads: list[_Upload], options: dict[str, Any]) -> list[list[Result]]:
        form = [("images", (str(at), *upload)) for at, upload in enumerate(uploads)]
        reply = self._post("/identify/batch", options, *urllib3.encode_multipart_formdata(form))
        return [list(map(_result, answer["results"])) for answer in reply["answers"]]

    def _post(self, route: str, options: dict[str, Any], body: bytes, media_type: str) -> Any:
        query = urlencode({name: value for name, value in options.items() if value is not None})
        headers = {"Authorization": self._authorization, "Content-Type": media_type}
        deadline, pause = time.monotonic() + PATIENCE, 0.25
        while True:
            try:
                response = self._http.request(
                    "POST", f"{self._url}{route}?{query}", body, headers=headers, redirect=False
                )
            except urllib3.exceptions.HTTPError as error:
                problem = f"cannot reach {self._url}: {error.__cause__ or error}"
                # A wrong address is told at once; a service that was there may be restarting.
                if not self._has_answered:
                    raise MorfError(problem) from error
            else:
                self._has_answered = True
                if response.status not in _TRY_AGAIN:
                    return self._reply(route, response)
                problem = f"{self._url} is overloaded or down (HTTP {response.status})"
                with suppress(ValueError):
                    pause = max(pause, float(response.headers.get("Retry-After", 0)))
            # At random, so that clients who were refused together do not return together.
            wait = pause * random.uniform(1, 1.5)
            if time.monotonic() + wait > deadline or self._closed.wait(wait):
                raise MorfError(problem)
            pause = min(2 * pause, 5)

    def _reply(self, route: str, response: urllib3.BaseHTTPResponse) -> Any:
        try:
            reply = json.loads(response.data)
        except ValueError:
            reply = None
        if not (isinstance(reply, dict) and reply.keys() & {"answers", "error"}):
            raise MorfError(f"{self._url} does not answer as morf does (HTTP {response.status})")
        if response.status == 200:
            return reply
        if (route, response.status) == ("/verify", 404):
            raise UnknownPerson(reply["error"])
        kind = _ERRORS.get(response.status, MorfError)
        raise kind(f"{self._url} refused: {reply['error']} (HTTP {response.status})")


def _checked(url: str) -> str:
    try:
        parts = urllib3.util.parse_url(url)
    except ValueError:
        parts = urllib3.util.Url()
    if parts.scheme not in ("http", "https") or not parts.host or "@" in url or parts.query:
        raise UsageError("give the server as http://HOST:PORT or https://HOST, with no password")
    if parts.scheme == "http" and not _is_loopback(parts.host):
        _log.warning("The token and the faces travel to %s unencrypted; use https.", parts.host)
    return parts._replace(fragment=None).url.rstrip("/")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _token() -> str:
    token = (os.environ.get("MORF_SEARCH_TOKEN") or os.environ.get("MORF_TOKEN") or "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise UsageError("set MORF_SEARCH_TOKEN or MORF_TOKEN to the service's token")
    return token


def _parts(probes: Sequence[Probe]) -> Iterator[list[_Upload | Result]]:
    """The probes, read as they are needed, in runs that each fit a request."""
    part: list[_Upload | Result] = []
    total = 0
    for upload in map(_upload, probes):
        size = len(upload.data) if isinstance(upload, _Upload) else 0
        if total + size > _BATCH_BYTES:
            yield part
            part, total = [], 0
        part.append(upload)
        total += size
    yield part


def _upload(probe: Probe) -> _Upload | Result:
    """What to send for `probe`, or its result if there is nothing to send."""
    if isinstance(probe, Reject):
        return Result(probe.path, error=probe.reason)
    if isinstance(probe, FoundFace):
        return _Upload(pack_face(probe.face), MEDIA_TYPE)
    try:
        data = probe.read()
    except Rejected as error:
        return Result(probe.path, error=str(error))
    if len(data) > MAX_IMAGE_BYTES:
        limit = f"the file is over the service's limit of {MAX_IMAGE_BYTES >> 20} MiB"
        return Result(probe.path, error=limit)
    return _Upload(data)


def _result(record: dict[str, Any]) -> Result:
    known = {field.name: record.get(field.name) for field in fields(Result)}
    known["candidates"] = tuple(Candidate(**each) for each in record["candidates"])
    known["box"] = record["box"] and tuple(record["box"])
    return Result(**known)  # type: ignore[arg-type]
