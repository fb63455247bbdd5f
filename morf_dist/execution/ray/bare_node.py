"""A Ray head node without the parts that only the dashboard needs, which are most of its start."""

# Ray's annotations of its internals are incomplete.
# mypy: disable-error-code="attr-defined, arg-type, dict-item"

import sys
from pathlib import Path
from typing import Any

from ray import _raylet
from ray._private import ray_constants, services, utils
from ray._private.node import Node
from ray._private.parameter import RayParams

from morf_dist.execution.ray.embedded import NODE_LABEL, usable_cores

# The raylet dies with its dashboard agent, so something has to stand there.
_IDLE_AGENT = "import os, time\nparent = os.getppid()\nwhile os.getppid() == parent: time.sleep(1)"


class _BareNode(Node):
    def start_api_server(self, **_: Any) -> None:
        """With no dashboard, this process would only gather usage statistics."""

    def start_raylet(self, *args: Any, **options: Any) -> None:
        # It waits for the agent to name its ports; -1 is none.
        for name in (
            _raylet.METRICS_AGENT_PORT_NAME,
            _raylet.METRICS_EXPORT_PORT_NAME,
            _raylet.DASHBOARD_AGENT_LISTEN_PORT_NAME,
        ):
            _raylet.persist_port(self.get_session_dir_path(), self.node_id, name, -1)
        super().start_raylet(*args, **options)


def start_bare_node(folder: Path) -> str:
    """Returns its address. It alters Ray in this process, which must be the node's own."""
    python_for = services._build_python_executable_command_memory_profileable

    def command(component: str, *args: Any, **options: Any) -> list[str]:
        if component == ray_constants.PROCESS_TYPE_DASHBOARD_AGENT:
            return [sys.executable, "-I", "-S", "-c", _IDLE_AGENT]
        return python_for(component, *args, **options)

    services._build_python_executable_command_memory_profileable = command
    # Finding out would import all the dashboard's libraries.
    utils.get_dashboard_dependency_error = lambda: ImportError("not wanted")
    parameters = RayParams(
        num_cpus=min(usable_cores(), utils.get_num_cpus()),
        num_gpus=0,
        resources={"TPU": 0},  # Looking for one may ask a metadata address.
        labels={NODE_LABEL: "true"},
        temp_dir=str(folder),
        # The default socket paths outgrow the system's limit under a long TMPDIR.
        plasma_store_socket_name=str(folder / "store"),
        raylet_socket_name=str(folder / "raylet"),
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        _system_config={
            "preload_python_modules": ["morf_dist.execution.ray.real_home"],
            "enable_metrics_collection": False,
            "task_events_report_interval_ms": 0,
        },
    )
    return _BareNode(parameters, head=True, shutdown_at_exit=False, ray_init_cluster=True).address
