"""`morf submit`: a command as a job on a Ray cluster."""

import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from morf_dist.cli.reporting import FAILED, REJECTED_NOTE, SOME_REJECTED, WRONG_USAGE, plain, say
from morf_dist.core.errors import MorfError, UsageError

if TYPE_CHECKING:
    from morf_dist.execution.ray.jobs import Jobs

_PASSWORD = re.compile(r"://[^/]*:[^/]*@")
_LOCATIONS = ("source", "textures", "probes", "image", "gallery", "folder", "out", "rejects")


def submit(
    ctx: typer.Context,
    command: Annotated[
        list[str] | None, Argument(metavar="-- COMMAND...", help="As it would follow `morf`.")
    ] = None,
    address: Annotated[
        str, Option(metavar="URL", envvar="RAY_API_SERVER_ADDRESS", help="Ray's dashboard.")
    ] = "http://127.0.0.1:8265",
    include: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Also ship this plug-in or model. May be repeated."),
    ] = None,
    detach: Annotated[bool, Option("--detach", help="Print the job's id and return.")] = False,
    attach: Annotated[str | None, Option(metavar="JOB", help="Follow an earlier job.")] = None,
    stop: Annotated[str | None, Option(metavar="JOB", help="Stop an earlier job.")] = None,
) -> None:
    """Run a command on a Ray cluster, follow its log and return its exit status."""
    if sum(map(bool, (command, attach, stop))) != 1:
        raise UsageError("give one of `-- COMMAND`, `--attach JOB` and `--stop JOB`")
    words, files = _with_config(ctx.find_root().command, command) if command else ([], [])

    from morf_dist.execution.ray.jobs import Jobs

    jobs = Jobs(address)
    if stop:
        say(f"Job {stop}: {jobs.stop(stop).status.lower()}.")
        return
    entry = ["python", "-m", "morf_dist.cli.job", *words]
    job = attach or jobs.submit(entry, [*files, *(include or [])])
    if detach:
        print(job)
    else:
        raise typer.Exit(_follow(jobs, job))


def job_settings(group: Any, words: list[str]) -> dict[str, Any]:
    """Checks a command of the `morf` command `group` without running it."""
    name, *rest = words
    if name == "submit" or name not in group.commands:
        raise UsageError(f"give a morf command after --, such as enroll, not {name!r}")
    if name == "serve":
        raise UsageError("serve may print its token into the job's log; run it on the head node")
    if any(_PASSWORD.search(word) for word in words):
        raise UsageError("a URL holds a password, which the job's log would show; run it on a node")
    root = typer.Context(group, info_name="morf")
    command = group.commands[name]
    context = command.make_context(name, [*rest], parent=root)
    # The words as typed too, since --config is used up once it has been applied.
    typed, *_ = command.make_parser(context).parse_args(rest)
    settings = {**context.params, "config": typed.get("config")}
    for key in (*_LOCATIONS, "model") if name == "train" else _LOCATIONS:
        location = str(settings.get(key) or "/")
        if not location.startswith("/") and "://" not in location:
            raise UsageError(
                f"{location!r} would be inside the job's own folder, which is temporary; give an "
                "s3:// URL or an absolute path that all nodes share"
            )
    return settings


def _with_config(group: Any, words: list[str]) -> tuple[list[str], list[Path]]:
    """The command as it will run beside its shipped config, and that file."""
    config = job_settings(group, words).get("config")
    if not config:
        return words, []
    name = Path(config).name
    renamed = {config: name, f"--config={config}": f"--config={name}"}
    return [renamed.get(word, word) for word in words], [Path(config)]


def _follow(jobs: "Jobs", job: str) -> int:
    ending = ""

    def write(text: str) -> None:
        nonlocal ending
        ending = (ending + text)[-1000:]
        print(plain(text.expandtabs()), end="", flush=True)

    say(f"Following job {job}.")
    try:
        details = jobs.follow(job, write)
    except KeyboardInterrupt:
        again = shlex.join(["morf", "submit", "--address", jobs.address])
        say(f"The job goes on: `{again} --attach {job}` follows it, and --stop stops it.")
        raise
    if details.status == "SUCCEEDED":
        return SOME_REJECTED if REJECTED_NOTE in ending.splitlines() else 0
    if details.status == "STOPPED":
        raise MorfError(f"job {job} was stopped")
    if details.driver_exit_code in (FAILED, WRONG_USAGE):
        return details.driver_exit_code
    raise MorfError(f"job {job} failed: {str(details.message).partition(', last available')[0]}")
