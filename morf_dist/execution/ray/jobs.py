"""A client of the Ray Jobs API that ships this package with each job."""

import asyncio
import logging
import secrets
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import aiohttp
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobSubmissionClient

import morf_dist
from morf_dist.core.errors import MorfError, UsageError
from morf_dist.execution.ray.driver import environment
from morf_dist.execution.ray.internals import TOKEN_HINT, job_client
from morf_dist.inputs.files import is_hidden, is_image

SECONDS_TO_CONNECT = 5
SECONDS_TO_ANSWER = 60


class Jobs:
    def __init__(self, address: str) -> None:
        if not address.startswith(("http://", "https://")):
            raise UsageError(
                f"the address must be the URL of Ray's dashboard, such as http://head:8265, "
                f"not {address!r}"
            )
        self.address = address
        for talkative in ("", ".dashboard.modules.dashboard_sdk", ".dashboard.modules.job.sdk"):
            logging.getLogger(f"ray{talkative}").setLevel(logging.ERROR)
        # Ray would let these overrule the address given.
        overruling = dict.fromkeys(["RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"])
        with self._explained(), environment(overruling):
            limits = SECONDS_TO_CONNECT, SECONDS_TO_ANSWER
            self._client: JobSubmissionClient = job_client(address, limits)

    def submit(self, command: Sequence[str], files: Sequence[Path]) -> str:
        """Runs `command` in a folder that holds this package and `files`; returns the job's id."""
        with tempfile.TemporaryDirectory() as folder:
            for path in (Path(morf_dist.__file__).parent, *files):
                copy_for_shipping(path, Path(folder))
            with self._explained():
                # No variable of this machine goes along: anyone with the token could read it.
                return self._client.submit_job(
                    entrypoint=shlex.join(command),
                    runtime_env={"working_dir": folder},
                    submission_id=f"morf-{secrets.token_hex(4)}",
                )

    def follow(self, job: str, write: Callable[[str], None]) -> JobDetails:
        """Writes the job's log from its start, and returns when the job has ended."""

        async def tail() -> None:
            async for text in self._client.tail_job_logs(job):
                write(text)

        self._details(job)
        with self._explained():
            asyncio.run(tail())
        return self._wait(job)

    def stop(self, job: str) -> JobDetails:
        self._details(job)
        with self._explained():
            self._client.stop_job(job)
        return self._wait(job)

    def _wait(self, job: str) -> JobDetails:
        while not (details := self._details(job)).status.is_terminal():
            time.sleep(0.5)
        return details

    def _details(self, job: str) -> JobDetails:
        with self._explained():
            return self._client.get_job_info(job)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except AuthenticationError as error:
            raise MorfError(f"{self.address} needs a valid token: {TOKEN_HINT}") from error
        except BrokenPipeError:
            raise
        except (OSError, aiohttp.ClientError) as error:
            raise MorfError(
                f"no Ray dashboard answers at {self.address}: {error.__context__ or error}"
            ) from error
        except RuntimeError as error:
            raise MorfError(f"{self.address}: {error}") from error


def copy_for_shipping(path: Path, folder: Path) -> None:
    target = folder / path.absolute().name
    if target.exists():
        raise UsageError(f"cannot ship two things named {target.name}")
    if not path.exists():
        raise UsageError(f"cannot ship {path}: it does not exist")
    if path.is_dir():
        shutil.copytree(path, target, ignore=_left_behind)
    elif _left_behind(str(path.parent), [path.name]):
        raise UsageError(f"photos and hidden files are never shipped, so {path} is not")
    else:
        shutil.copy(path, target)


def _left_behind(folder: str, names: list[str]) -> list[str]:
    return [
        name
        for name in names
        if name == "__pycache__" or is_hidden(name) or is_image(f"{folder}/{name}")
    ]
