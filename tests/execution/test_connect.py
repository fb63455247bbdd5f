import socket

import pytest

from morf_dist.core.errors import UsageError
from morf_dist.execution.connect import connect
from morf_dist.execution.in_process import InProcess
from tests.execution import programs

REFUSALS = """
    from morf_dist.core.errors import MorfError
    for address in {}:
        try:
            connect(address, 1).__enter__()
        except MorfError as error:
            print(type(error).__name__, error)
"""


def test_small_jobs_never_import_ray():
    source = """
        for cluster, size in ("auto", 100), ("none", None), ("none", 10**6):
            with connect(cluster, size) as executor:
                assert executor.submit(os.getpid).result() == os.getpid()
        assert "ray" not in sys.modules
    """
    programs.run(source)


@pytest.mark.parametrize(
    ("cores", "size", "on_ray"),
    [(2, 100, False), (2, 10_000, True), (2, None, True), (1, 10_000, False)],
)
def test_auto_goes_by_size(embedded_ray, monkeypatch, cores, size, on_ray):
    monkeypatch.setattr("morf_dist.execution.connect.usable_cores", lambda: cores)
    with connect("auto", size) as executor:
        assert isinstance(executor, InProcess) != on_ray


def test_a_second_cluster_is_refused(embedded_ray):
    with pytest.raises(UsageError, match="already connected"), connect("127.0.0.1:1", 1):
        pass


def test_an_address_is_joined_and_the_programs_own_ray_is_left_running(ray_address):
    source = f"""
        import ray
        with connect({ray_address!r}, 1) as executor:
            assert executor.submit(os.getpid).result() != os.getpid()
        assert not ray.is_initialized()

        ray.init({ray_address!r}, logging_level="error")
        with connect("auto", 1) as executor:
            assert executor.submit(os.getpid).result() != os.getpid()
        assert ray.get(ray.put(1)) == 1
    """
    programs.run(source)


def test_bad_addresses_and_tokens_get_a_clear_error(ray_address):
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        dead = [f"127.0.0.1:{each.getsockname()[1]}" for each in (closed, silent)]
        addresses = ["locl", "http://127.0.0.1:8265", *dead, ray_address]
        out, err = programs.run(REFUSALS.format(addresses), {"RAY_AUTH_TOKEN": "wrong"})
    expected = [
        "UsageError cluster must be auto, none, local or host:port",
        "send the command there with `morf submit`",
        f"MorfError no Ray cluster answers at {dead[0]}",
        f"MorfError no Ray cluster answers at {dead[1]}",
        "refused the token",
    ]
    assert all(text in line for text, line in zip(expected, out.splitlines(), strict=True)), out
    assert err == ""
