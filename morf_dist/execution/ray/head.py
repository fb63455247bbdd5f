"""The process that starts embedded Ray, and keeps it up for as long as its parent lives.

It prints one line, `ready ADDRESS` or `failed REASON`.
"""

import os
import sys
import time
from contextlib import suppress
from ipaddress import ip_address

import psutil

from morf_dist.core.errors import MorfError
from morf_dist.execution.ray.embedded import NODE_LABEL, usable_cores


def main() -> None:
    parent = os.getppid()
    report = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        print("ready", _start(), file=report, flush=True)
    except Exception as error:
        print("failed", *str(error).split(), file=report, flush=True)
    while os.getppid() == parent:
        time.sleep(1)


def _start() -> str:
    import ray

    ray.init(
        "local",
        # Left to itself, Ray heeds a container's quota but not the process's affinity.
        num_cpus=usable_cores() if usable_cores() != os.cpu_count() else None,
        num_gpus=0,
        resources={"TPU": 0},  # Looking for one may ask a metadata address.
        labels={NODE_LABEL: "true"},
        include_dashboard=False,
        log_to_driver=False,
    )
    # For releases of Ray that are yet to come.
    for host in _listening_hosts():
        if not ip_address(host.removeprefix("::ffff:")).is_loopback:
            raise MorfError(f"Ray {ray.__version__} listens on {host}, and not on loopback alone")
    return str(ray.get_runtime_context().gcs_address)


def _listening_hosts() -> set[str]:
    hosts = set()
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            sockets = process.net_connections()
            hosts |= {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    return hosts


if __name__ == "__main__":
    main()
