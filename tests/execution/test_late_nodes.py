"""A worker joins a real cluster after the jobs have started."""

import os
import subprocess
from pathlib import Path

from morf_dist.gallery.gallery import Gallery
from tests.execution import programs
from tests.execution.nodes import finish, wait_for
from tests.gallery.kit import Brighten

PEOPLE = 100


def test_it_gets_work_if_it_can_reach_the_data(cluster, faces, s3, tmp_path):
    source = f"""
        from concurrent.futures import ThreadPoolExecutor
        from pathlib import Path

        from morf_dist.core.model import Model
        from morf_dist.gallery.gallery import Gallery
        from morf_dist.search.searcher import Searcher
        from tests.execution.nodes import wait_for
        from tests.gallery.kit import enrol, uploads

        def is_late(*_):
            return "LATE" in os.environ

        def late_shards(pool, jobs):
            "Of that many jobs at once, how many have their shard on the late node."
            def job(replica):
                return sum(replica.ask_all(is_late)) + late_shards(pool, jobs - 1)
            return jobs and pool.run(job)

        gallery = {str(tmp_path / "gallery")!r}
        with (
            connect({cluster.address!r}, None, written=gallery) as executor,
            connect({cluster.address!r}, None, written={s3!r}) as on_s3,
            Searcher(Gallery.open({str(faces.gallery)!r}), executor) as searcher,
            ThreadPoolExecutor() as threads,
        ):
            enrolment = threads.submit(
                enrol, uploads(**{{f"p{{n}}": n for n in range({PEOPLE})}}), gallery, executor,
                model=Model(trained_on=(os.getcwd(),)),
                relight="{__name__}:WaitsForALateNode",
            )
            wait_for(lambda: Path("waiting").exists() or enrolment.done())
            assert late_shards(searcher.pool, 3) == 0 and not enrolment.done(), enrolment.result()
            print("started", flush=True)

            assert enrolment.result(120).added == {PEOPLE}
            wait_for(lambda: late_shards(searcher.pool, 3) == 1)
            *_, late = executor.nodes
            print(on_s3.actor(list, node=late).call(list.copy).exception())
    """
    program = programs.start(source, cluster.env, cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert program.stdout.readline() == "started\n", finish(program)
    with cluster.third_node(LATE="1", AWS_ACCESS_KEY_ID=""):
        status, out, err = finish(program)

    assert status == 0, err
    assert f"cannot reach {s3}: no credentials" in out
    assert len(list(Gallery.open(str(tmp_path / "gallery")).names())) == PEOPLE


class WaitsForALateNode(Brighten):
    """No fit ends until a node with LATE set has made one. The model names a folder for flags."""

    joint_only = True

    def fit(self, crops):
        flags = Path(self.model.trained_on[0])
        (flags / ("late" if "LATE" in os.environ else "waiting")).touch()
        wait_for((flags / "late").exists)
        return super().fit(crops)
