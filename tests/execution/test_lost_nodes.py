"""A real three-node cluster loses a node, and the results are those of an undisturbed run."""

import pickle
import subprocess

import morf_dist
from tests.execution import programs
from tests.execution.conftest import PEOPLE
from tests.execution.nodes import finish, wait_for


def test_during_enrolment(cluster, faces, tmp_path):
    flag, gallery = tmp_path / "stalled", tmp_path / "gallery"
    with cluster.third_node(STALL=str(flag)) as node:
        enrolment = cluster.morf(
            *("enroll", faces.photos, gallery, "--cluster", cluster.address, "--align", "none"),
            *("--lights", 8, "--relight", "tests.execution.plug_ins:Stalling"),
        )
        wait_for(lambda: flag.exists() or enrolment.poll() is not None)
        assert enrolment.poll() is None, finish(enrolment)
        node.kill()
        status, out, err = finish(enrolment)

    assert (status, out) == (0, ""), err
    assert f"{PEOPLE} added" in err and "Rejected" not in err
    assert list(morf_dist.identify(gallery, faces.probes, cluster="none")) == faces.results


def test_during_a_probe_stream(cluster, faces, tmp_path):
    source = f"""
        import pickle, morf_dist
        from pathlib import Path

        def probes():
            paths = sorted(Path({str(faces.probes)!r}).iterdir())
            yield from paths[:6]
            input()
            yield from paths[6:]

        with (
            connect({cluster.address!r}, None) as executor,
            morf_dist.open_gallery({str(faces.gallery)!r}, shards=3) as opened,
        ):
            held = [executor.share(bytes, bytes(200_000)) for node in range(3)]
            stream = opened.identify(probes())
            results = [next(stream)]
            print("streaming", flush=True)
            results += stream
            for shared in held:
                assert executor.submit(lambda: len(shared.get())).result() == 200_000
        Path("results").write_bytes(pickle.dumps(results))
    """
    with cluster.third_node() as node:
        program = programs.start(source, cluster.env, cwd=tmp_path, stdin=subprocess.PIPE)
        assert program.stdout.readline() == "streaming\n", finish(program)
        # Actors are spread, so every node has one shard and one shared object.
        wait_for(lambda: any("ray::Host" in each.name() for each in node.processes()))
        node.kill()
        status, out, err = finish(program, "\n")

    assert (status, out) == (0, ""), err
    assert pickle.loads((tmp_path / "results").read_bytes()) == faces.results
