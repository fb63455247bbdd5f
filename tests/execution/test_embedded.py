"""Embedded Ray is private and leaves nothing behind. Only settings and sockets are looked at."""

import ipaddress
import os
import signal
import time
from pathlib import Path

import psutil
import pytest

from tests.execution import programs


@pytest.fixture
def temp(tmp_path):
    """Too long to hold a socket, as on macOS and on many batch systems."""
    folder = tmp_path / ("x" * 100)
    folder.mkdir()
    return folder


def is_loopback(address):
    return ipaddress.ip_address(address.ip.removeprefix("::ffff:")).is_loopback


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_it_is_private_and_goes_with_a_killed_driver(temp):
    source = """
        import ray
        with connect("local", None) as executor:
            actor = executor.actor(list)
            actor.call(list.append, 1).result(), executor.submit(abs, 1).result()
            print("up", flush=True)
            executor.submit(__import__("time").sleep, 200).result()
    """
    env = {"TMPDIR": str(temp), "RAY_AUTH_MODE": "disabled", "RAY_AUTH_TOKEN": "old"}
    with programs.start(source, env, start_new_session=True) as program:
        try:
            assert program.stdout.readline() == "up\n", program.stderr.read()
            driver = psutil.Process(program.pid)
            family = driver.children(recursive=True)
            sockets = [found for each in [driver, *family] for found in each.net_connections()]
            settings = next(each for each in family if each.name() == "gcs_server").environ()
            home = Path(settings["HOME"])
            assert (home / "ray_bootstrap_config.yaml").read_text() == "{}"
            assert home.parent == temp and home.stat().st_mode & 0o077 == 0
            link = Path(settings["RAY_TMPDIR"])
            assert link.resolve() == home and link.parent.stat().st_mode & 0o077 == 0
        finally:
            os.killpg(program.pid, signal.SIGKILL)

    assert sum(found.status == "LISTEN" for found in sockets) >= 5
    assert all(is_loopback(end) for found in sockets for end in (found.laddr, found.raddr) if end)
    assert settings["RAY_AUTH_MODE"] == "token" and len(settings["RAY_AUTH_TOKEN"]) == 64
    assert settings["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    assert settings["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] == "0"
    assert settings["RAY_USAGE_STATS_ENABLED"] == "0"
    assert settings["RAY_USAGE_STATS_REPORT_URL"].startswith("http://127.0.0.1:")

    deadline = time.monotonic() + 30
    while any(map(alive, family)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not any(map(alive, family)) and not any(temp.iterdir()) and not link.parent.exists()


def test_it_starts_twice_in_silence_and_restores_the_process(temp, tmp_path):
    (tmp_path / "my_plug_in.py").write_text("def answer(): return 42")
    source = """
        import signal, threading, psutil, my_plug_in
        from contextlib import ExitStack
        from pathlib import Path

        def crash_first_time(flag):
            if not flag.exists():
                flag.touch(), os._exit(1)
            return "survived"

        before = dict(os.environ), signal.getsignal(signal.SIGTERM)

        with connect("local", None) as executor:
            shared = executor.share(bytes, b"face" * 100_000)
            assert executor.submit(lambda: len(shared.get())).result() == 400_000
            assert executor.submit(print, "noise").result() is None
            assert executor.submit(int, "Ada").exception()
            assert executor.submit(crash_first_time, Path("flag")).result() == "survived"
        assert before == (dict(os.environ), signal.getsignal(signal.SIGTERM))

        with ExitStack() as stack:  # Started by a thread that ends at once.
            found = []
            open_it = lambda: found.append(stack.enter_context(connect("local", None)))
            thread = threading.Thread(target=open_it)
            thread.start(), thread.join()
            assert found[0].submit(my_plug_in.answer).result() == 42
        assert before[0] == dict(os.environ) and not psutil.Process().children(recursive=True)
    """
    assert programs.run(source, {"TMPDIR": str(temp)}, cwd=tmp_path) == ("", "")
    assert not any(temp.iterdir())


@pytest.mark.parametrize(
    ("broken_ray", "cause"),
    [
        ("raise ImportError('half installed')", "half installed"),
        ("import os; os._exit(1)", "its process ended"),
        (
            "import __main__; __version__ = '9'; init = lambda *_, **options: None\n"
            "__main__._listening_hosts = lambda: ['127.0.0.1', '::']",
            "Ray 9 listens on ::",
        ),
    ],
)
def test_a_failed_start_names_its_cause(temp, tmp_path, broken_ray, cause):
    (tmp_path / "ray.py").write_text(broken_ray)
    source = f"""
        import ray
        from morf_dist.core.errors import MorfError

        sys.path.insert(0, {str(tmp_path)!r})
        try:
            connect("local", None).__enter__()
        except MorfError as error:
            print(error)
    """
    out, _ = programs.run(source, {"TMPDIR": str(temp)})
    assert f"Ray did not start: {cause}" in out
    assert not any(temp.iterdir())
