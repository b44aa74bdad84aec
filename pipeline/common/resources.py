"""The cores and memory that this process may use, and the memory that it has used."""

import math
import os
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# The environment variable that tells apart the workers that run side by side in a task, counting from 0.
WORKER_NUMBER = "ONMAR_WORKER"
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def available_cores() -> int:
    """Within a job or a container, those that it was given."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    for quota, period in _limits("cpu.max"):
        cores = min(cores, math.ceil(quota / period))
    return cores


def available_memory() -> int:
    """In bytes. A job, a container or a login node may allow far less than the machine has free."""
    limits = [*_limits("memory.max"), *_limits("memory.limit_in_bytes", controller="memory")]
    return min([psutil.virtual_memory().available, *(limit for (limit,) in limits)])


def peak_memory() -> int:
    """In bytes, without mapped files, of which a node holds one copy however many workers read them."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if sys.platform != "linux":
        return peak
    return peak * 1024 - psutil.Process().memory_info().shared


def _limits(file: str, controller: str = "") -> Iterator[list[int]]:
    """The numbers in that file, for this process's cgroup and each above it. Version 2 names no controller."""
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if controller not in controllers.split(","):
            continue
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):  # A level without a limit has no such file, or says "max".
                yield [int(word) for word in (_GROUPS / controller / level / file).read_text().split()]
