"""Starts a Ray node for each line of JSON on standard input, which holds its variables."""

import json
import sys

from ray.cluster_utils import Cluster

from tests.execution.nodes import free_port

if __name__ == "__main__":
    cluster = Cluster()
    head = {"include_dashboard": True, "dashboard_port": int(sys.argv[1]), "no_monitor": True}
    for number, line in enumerate(sys.stdin):
        node = cluster.add_node(
            num_cpus=1,
            resources={"TPU": 0},  # Looking for one may ask a metadata address.
            include_log_monitor=False,
            # Embedded Ray may hold the usual port, and jobs go through the agent.
            dashboard_agent_listen_port=free_port(),
            # Each node unpacks a job afresh, and would do so over another node's copy.
            runtime_env_dir_name=f"resources-{number}",
            env_vars=json.loads(line),
            **({} if cluster.head_node else head),
        )
        print(cluster.address, node.all_processes["raylet"][0].process.pid, flush=True)
