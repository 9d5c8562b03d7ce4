"""Times the start of a kernel and its cells through jupyter_client."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness import DDA, WORK
from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.manager import KernelManager


@contextmanager
def started(name: str) -> Iterator[tuple[float, BlockingKernelClient]]:
    """A running kernel, and the time from its launch to its first reply."""
    os.environ["JUPYTER_PATH"] = str(WORK / "share" / "jupyter")
    subprocess.run([DDA, "kernel", "install", "--prefix", str(WORK)], check=True, capture_output=True)
    manager = KernelManager(kernel_name=name)
    manager.kernel_spec  # noqa: B018 (reading the kernelspec is the client's work, not the kernel's)
    start = time.perf_counter()
    manager.start_kernel(cwd=str(WORK), stderr=subprocess.DEVNULL)
    client = manager.blocking_client()
    # By default ZeroMQ retries a connection only every 100 ms, which would hide a faster start.
    client.context.reconnect_ivl = 1
    client.start_channels()
    client.kernel_info(reply=True, timeout=30)
    seconds = time.perf_counter() - start
    client.wait_for_ready()
    try:
        yield seconds, client
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def cell(client: BlockingKernelClient, code: str) -> float:
    """The time from sending a cell until the kernel is idle and has replied."""
    start = time.perf_counter()
    sent = client.execute(code)
    while True:
        message = client.get_iopub_msg(timeout=600)
        if message["parent_header"].get("msg_id") == sent and message["content"].get("execution_state") == "idle":
            break
    reply = client.get_shell_msg(timeout=600)["content"]
    if reply["status"] != "ok":
        raise RuntimeError(f"{code}: {reply}")
    return time.perf_counter() - start


def measure(name: str) -> list[float]:
    starts, cells = [], []
    for _ in range(5):
        with started(name) as (seconds, client):
            starts.append(seconds)
            cells += [cell(client, "") for _ in range(50)]
    return [statistics.median(starts), statistics.median(cells)]


if __name__ == "__main__":
    print(json.dumps([measure(name) for name in sys.argv[1:]]))
