"""A real cluster on loopback, each node with its own cache folder."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import requests

from morf_dist.execution.ray.embedded import PRIVATE

ROOT = Path(__file__).parents[2]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return found


def finish(process, text=None):
    """Its exit status, output and errors."""
    try:
        out, err = process.communicate(text, timeout=200)
    finally:
        process.kill()
    return process.returncode, out, err


class Node:
    def __init__(self, pid):
        self._root = psutil.Process(pid)

    def processes(self):
        return [self._root, *self._root.children(recursive=True)]

    def kill(self):
        """No process gets to say goodbye."""
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


class Cluster:
    """It runs in a process of its own, since this one may be connected to embedded Ray."""

    def __init__(self, folder, env):
        self.folder = folder
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith("RAY_")},
            **PRIVATE,
            **env,
            "HOME": str(folder),
            "XDG_CACHE_HOME": str(folder / "cache"),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
            "RAY_TMPDIR": str(folder),
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            # A lost node is noticed in two seconds, not twenty.
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "400",
            # The dashboard starts nine processes at once, which a busy machine does slowly.
            "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": "180",
            "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "200",
        }
        port = free_port()
        self.address, self.url = None, f"http://127.0.0.1:{port}"
        self._server = subprocess.Popen(
            [sys.executable, "-m", "tests.execution.node_server", str(port)],
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def add_node(self, **env):
        env["XDG_CACHE_HOME"] = tempfile.mkdtemp(prefix="cache-", dir=self.folder)
        print(json.dumps(env), file=self._server.stdin, flush=True)
        self.address, pid = self._server.stdout.readline().split()
        return Node(int(pid))

    @contextlib.contextmanager
    def third_node(self, **env):
        node = self.add_node(**env)
        try:
            yield node
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                node.kill()
            wait_for(lambda: self._live_nodes() == 2)

    def listening_hosts(self):
        ids = {process.pid for process in Node(self._server.pid).processes()}
        sockets = (each for each in psutil.net_connections() if each.pid in ids)
        return {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}

    def get(self, route):
        headers = {"Authorization": f"Bearer {self.env['RAY_AUTH_TOKEN']}"}
        return requests.get(self.url + route, headers=headers, timeout=30)

    def morf(self, *words, env=None, **options):
        return subprocess.Popen(
            [sys.executable, "-m", "morf_dist", *map(str, words)],
            env={**self.env, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def close(self):
        Node(self._server.pid).kill()
        finish(self._server)

    def _live_nodes(self):
        nodes = self.get("/api/v0/nodes").json()["data"]["result"]["result"]
        return sum(node["state"] == "ALIVE" for node in nodes)
