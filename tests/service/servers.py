"""The service on loopback, in this process or as the real command, and faces to send to it."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import httpx
import psutil

from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.inputs.decoding import encode
from morf_dist.service.backend import Settings
from morf_dist.service.hosting import hosted
from morf_dist.service.tokens import Tokens

TOKEN, SEARCH_TOKEN = "a-token-that-may-do-all", "a-token-that-only-searches"
TOKENS = {"MORF_TOKEN": TOKEN, "MORF_SEARCH_TOKEN": SEARCH_TOKEN}
PEOPLE = ["Ada", "Bashir", "Chiyo", "Dara"]
MARKUP = '<img src=x onerror="document.title=1"><b>&amp;'
SIDE = (35, 10)


@cache
def photo(person, light=(0, 0)):
    """A PNG file of a synthetic person."""
    return encode(synthetic_photo(default_model(), person, light))


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@dataclass
class Server:
    url: str
    token: str = TOKEN
    search_token: str = SEARCH_TOKEN
    process: subprocess.Popen | None = None

    @property
    def port(self):
        return int(self.url.rpartition(":")[2])

    def client(self):
        return httpx.Client(
            base_url=self.url, headers=bearer(self.token), timeout=60, trust_env=False
        )

    def stream(self, query="", token=None):
        from websockets.sync.client import connect

        return connect(
            f"ws{self.url.removeprefix('http')}/identify/stream?{query}",
            additional_headers=bearer(token or self.search_token),
            compression=None,
            proxy=None,
        )

    def processes(self):
        command = psutil.Process(self.process.pid)
        return [command, *command.children(recursive=True)]


@contextmanager
def serving(gallery, cluster="none", **settings):
    settings = Settings(str(gallery), **settings)
    with hosted(settings, Tokens.read(TOKENS), "127.0.0.1", 0, cluster) as url:
        yield Server(url)


def command(gallery, *options, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in TOKENS}
    return subprocess.Popen(
        [sys.executable, "-m", "morf_dist", "serve", str(gallery), *map(str, options)],
        env=environment | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@contextmanager
def morf_serve(gallery, *options, **variables):
    """`morf serve` on a free port, with the token that it makes."""
    with command(gallery, "--port", 0, *options, **variables) as process:
        try:
            said = ""
            while not (url := re.search(r"Serving .* at (\S+)", said)):
                line = process.stdout.readline()
                assert line, said
                said += line
            yield Server(url[1], re.search(r"Token: (\S+)", said)[1], process=process)
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()
