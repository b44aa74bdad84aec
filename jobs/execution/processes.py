"""The processes that compute: one thread each, forked from a server that has done the slow imports once."""

import multiprocessing
import os
import resource
import signal
import sys
from collections.abc import Iterable
from multiprocessing import forkserver, resource_tracker
from multiprocessing.context import ForkServerContext

import psutil
from threadpoolctl import threadpool_limits

from ...pipeline.applications import APPLICATIONS
from ...pipeline.experiment.grid import Setup

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR2)
# torch, XGBoost and scikit-learn follow OpenMP's. One thread also keeps sums in one order, and so scores exact.
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def use_one_thread() -> None:
    """Here and in child processes."""
    threadpool_limits(1)  # NumPy has read the environment already.
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))


def available_cores() -> int:
    """Within a job, those that the scheduler gave it."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def peak_memory() -> int:
    """In bytes, without mapped files, of which a node holds one copy however many workers read them."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return peak - getattr(psutil.Process().memory_info(), "shared", 0)


def worker_context(setups: Iterable[Setup]) -> ForkServerContext:
    """Its processes start with STOP_SIGNALS blocked, and unblock them when they are ready for them."""
    use_one_thread()
    context = multiprocessing.get_context("forkserver")
    modules = ["onmar.jobs.execution.worker", "onmar.pipeline.approaches.learners"]
    for setup in setups:
        if not setup.plugin:  # A plug-in is imported by each worker, since it may not survive a fork.
            modules.append(APPLICATIONS[setup.application].module)
        if setup.settings.backbone_names():
            modules.append("onmar.pipeline.backbones.extractor")
    context.set_forkserver_preload(modules)
    # A scheduler signals every process of a task. These two helpers must outlive that, or the workers' exits go unseen.
    for start in (resource_tracker.ensure_running, forkserver.ensure_running):
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return context
