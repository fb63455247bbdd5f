"""The Serve applications of a RayService, on a real cluster."""

import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from morf_dist.search.layout import TooLarge
from morf_dist.service.backend import Settings
from tests.execution import programs
from tests.execution.conftest import PEOPLE
from tests.execution.nodes import finish, free_port
from tests.execution.test_changing_cluster import Nodes

MANIFEST = Path(__file__).parents[2] / "deploy/kuberay/rayservice.yaml"


def test_it_answers_through_serves_proxies_and_every_node_has_one(cluster, faces):
    config = yaml.safe_load(yaml.safe_load(MANIFEST.read_text())["spec"]["serveConfigV2"])
    paths = {each["name"]: each["import_path"] for each in config["applications"]}
    port = free_port()
    source = f"""
        import pkgutil, requests
        from ray import serve
        from tests.execution.nodes import wait_for

        def build(name, **args):
            return pkgutil.resolve_name({paths!r}[name])(args)

        with connect({cluster.address!r}, None) as executor:
            http = dict(host="127.0.0.1", port={port})
            serve.start(proxy_location="EveryNode", http_options=http)
            try:
                serve.run(build("proxies", nodes=2), name="proxies", route_prefix=None)
                wait_for(lambda: serve.status().proxies.keys() == executor.nodes.keys())
                serve.run(build("morf", gallery={str(faces.gallery)!r}), name="morf")
                headers = dict(Authorization="Bearer " + os.environ["MORF_TOKEN"])
                ask = lambda: requests.get("http://127.0.0.1:{port}/people", headers=headers)
                print(wait_for(ask).json()["total"], flush=True)
                input()
            finally:
                serve.shutdown()
    """
    env = {**cluster.env, "MORF_TOKEN": "t" * 32}
    program = programs.start(source, env, stdin=subprocess.PIPE)
    assert program.stdout.readline() == f"{PEOPLE}\n", finish(program)
    hosts = cluster.listening_hosts()
    status, _, err = finish(program, "\n")
    assert status == 0, err
    assert hosts <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def test_a_gallery_too_large_for_the_head_waits_for_the_workers(faces):
    from morf_dist.service.deployment import backend_once_it_fits

    def join():
        nodes.memory, nodes.nodes = 10**9, {"worker": 1}

    nodes, settings = Nodes(head=1), Settings(str(faces.gallery))
    nodes.memory = 1
    with pytest.raises(TooLarge):
        backend_once_it_fits(settings, nodes, 0.1)
    threading.Timer(0.5, join).start()
    with closing(backend_once_it_fits(settings, nodes, 120)):
        assert nodes.taken == ["worker"]
