"""`onmar doctor`: what would go wrong once jobs are running, found beforehand."""

import shutil
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

from ...pipeline.backbones import BackboneSettings
from ...pipeline.backbones.weights import cached_weights, needs_download
from ...pipeline.common import atomic, provenance
from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import duration, size
from ...pipeline.datasets.availability import folder_here
from ...pipeline.datasets.cache import cache_folder
from ...pipeline.datasets.locate import prepare
from ...pipeline.datasets.named import NAMED
from ...pipeline.experiment.file import load_experiment
from ...pipeline.experiment.grid import Experiment, Setup
from ...pipeline.experiment.problem import Problem
from ...pipeline.storage.policy_use import check_policies, setups_with_a_policy
from ...pipeline.storage.preparation import check_engine, plugin_digests
from ..execution.processes import use_one_thread
from ..planning.preparation import would_overload_a_login_node
from ..schedulers.profiles import load_site
from ..state.ledger import Ledger
from .doctor_sites import Note, check_any_scheduler, check_gpu, check_scheduler, further_checks

_LIBRARIES = ("sklearn", "xgboost", "torch", "torchvision", "av", "pyarrow", "matplotlib", "submitit")
_LITTLE_ROOM = 2 * 2**30


class Finding(NamedTuple):
    verdict: Literal["ok", "note", "FAIL"]
    subject: str
    detail: str


def examine(experiment: str | None, site: str | None, out: Ledger | None, gpu: bool = False) -> Iterator[Finding]:
    loaded = load_experiment(experiment) if experiment else None
    on_a_cluster = bool(site or shutil.which("sbatch"))
    checks: dict[str, Callable[[], str]] = {"environment": partial(_environment, on_a_cluster)}
    checks["cache"] = partial(_folder, cache_folder(), on_a_cluster)
    if out:
        checks["out"] = partial(_folder, out.folder.root, on_a_cluster)
    heavy = loaded is not None and would_overload_a_login_node(loaded)
    setups = loaded.setups_in_use() if loaded else {}
    checks |= _input_checks(setups, heavy)
    if loaded and any(named for _, named in loaded.plugins):
        checks["plug-ins"] = partial(_plugins, loaded)
    if loaded and any(setup.settings.policy for setup in setups_with_a_policy(loaded).values()):
        checks["policies"] = partial(_policies, loaded)
    checks["scheduler"] = partial(check_scheduler, site, out) if site else partial(check_any_scheduler, out)
    if site:
        with suppress(InputError):  # The scheduler's check says what is wrong with the file.
            checks |= further_checks(load_site(site))
    on_a_gpu = [setup for setup in setups.values() if setup.settings.device_name() == "cuda"]
    if on_a_gpu and (site or not gpu):
        checks["GPU"] = partial(check_gpu, site or ("generic" if on_a_cluster else None))
    yield from _findings(checks)
    if gpu:
        (card,) = _findings({"this machine's GPU": _card})
        yield card
        yield from _findings(_card_checks(on_a_gpu) if card.verdict == "ok" else {})


def _findings(checks: Mapping[str, Callable[[], str]]) -> Iterator[Finding]:
    for subject, check in checks.items():
        try:
            yield Finding("ok", subject, check())
        except Note as note:
            yield Finding("note", subject, str(note))
        except (InputError, OSError) as error:
            yield Finding("FAIL", subject, str(error))


def _input_checks(setups: Mapping[str, Setup], heavy: bool) -> dict[str, Callable[[], str]]:
    """A variant is named only where it needs something of its own."""
    checks: dict[str, Callable[[], str]] = {}
    seen: set[tuple[str | None, ...]] = set()

    def add(need: tuple[str | None, ...], subject: str, name: str, check: Callable[[], str]) -> None:
        if need not in seen:
            seen.add(need)
            checks[f"{subject} ({name.rpartition('/')[2]})" if subject in checks else subject] = check

    for name, setup in setups.items():
        settings = setup.settings
        need = setup.pair, setup.medium, settings.landscape_engine
        add(need, f"data of {setup.pair}", name, partial(_data, setup, heavy))
        if isinstance(settings, BackboneSettings):
            for backbone in settings.backbones:
                source = settings.weights.get(backbone)
                subject = f"weights of {backbone} for {setup.application}"
                add((subject, source), subject, name, partial(_weights, backbone, source))
    return checks


def _card() -> str:
    import torch

    from ...pipeline.common.devices import device_named

    if not torch.cuda.is_available():
        why = "run this in a job that has one" if torch.version.cuda else "this build of torch has no CUDA"
        raise InputError(f"torch finds none; {why}")
    return torch.cuda.get_device_name(device_named("cuda"))


def _card_checks(on_a_gpu: Sequence[Setup]) -> dict[str, Callable[[], str]]:
    """A plug-in is tried on its first dataset."""
    from ...pipeline.api.card_check import BUILT_IN, made_up_problem

    use_one_thread()
    problems = {name: partial(made_up_problem, name) for name in BUILT_IN}
    own = {setup.application: setup for setup in reversed(on_a_gpu) if setup.plugin}
    problems |= {f"plug-in {name}": partial(_own_problem, setup) for name, setup in own.items()}
    return {f"{name} on the GPU": partial(_on_the_card, problem) for name, problem in problems.items()}


@contextmanager
def _own_problem(setup: Setup) -> Iterator[Problem]:
    _data(setup, heavy=False)
    yield Problem(setup, prepare(setup.dataset, setup.data, setup.medium), 0)


def _on_the_card(open_problem: Callable[[], AbstractContextManager[Problem]]) -> str:
    from ...pipeline.api.card_check import try_on_the_card
    from ...pipeline.api.checks import Breach

    try:
        with open_problem() as problem:
            tried = try_on_the_card(problem)
    except (Note, InputError):
        raise
    except Breach as breach:
        raise InputError(str(breach)) from None
    except Exception as error:  # Whatever goes wrong on a card is what this check is for.
        frames = [each for each in traceback.extract_tb(error.__traceback__) if "/torch/" not in each.filename]
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{type(error).__name__} at {frames[-1].filename}, line {frames[-1].lineno}: {cause}"
        ) from None
    speed = f"a step takes {duration(tried.card_seconds)}, and {duration(tried.core_seconds)} on one core"
    if not tried.repeats:
        raise Note(f"it runs, but not repeatably, so an interrupted cell will get other scores; {speed}")
    return f"it trains, resumes exactly and predicts alike on the CPU; {speed}"


def _environment(on_a_cluster: bool) -> str:
    """In a process of its own, since a library built for another CPU crashes on import."""
    script = f"for name in {_LIBRARIES}: print(name, flush=True); __import__(name)"
    done = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True)
    if done.returncode:
        cause = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
        raise InputError(f"{done.stdout.split()[-1]} cannot be imported: {cause}")
    if on_a_cluster:
        _check_shared(Path(sys.prefix))
    return ", ".join(f"{name} {version}" for name, version in provenance.versions().items())


def _folder(path: Path, on_a_cluster: bool) -> str:
    existing = next(each for each in (path, *path.parents) if each.exists())
    try:
        with tempfile.TemporaryDirectory(dir=existing, prefix=".onmar-") as scratch:
            atomic.write_text(Path(scratch, "probe"), "", exclusive=True)
    except OSError as error:
        raise InputError(f"files cannot be written and hard-linked in {existing} ({error.strerror})") from None
    free = shutil.disk_usage(existing).free
    if free < _LITTLE_ROOM:
        raise Note(f"only {size(free)} are free at {path}")
    if on_a_cluster:
        _check_shared(existing)
    return f"{path}, with {size(free)} free before any quota"


def _check_shared(path: Path) -> None:
    mounts = (each for each in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(each.mountpoint))
    mount = max(mounts, key=lambda each: len(each.mountpoint), default=None)
    if mount and mount.fstype in ("tmpfs", "overlay", "ext4", "xfs", "btrfs"):
        raise Note(f"{path} lies on a local file system ({mount.fstype}), and compute nodes must see it")


def _data(setup: Setup, heavy: bool) -> str:
    check_engine(setup)
    if not (setup.data.path or NAMED[setup.dataset].built_in or folder_here(setup.dataset)):
        raise Note("not here yet; `onmar prepare` downloads it, on a machine with a network")
    if heavy and (setup.data.path or not NAMED[setup.dataset].built_in):
        raise Note("not read, since that is too much work for a login node; `submit` leaves it to a job")
    dataset = prepare(setup.dataset, setup.data, setup.medium)
    train = Problem(setup, dataset, 0).folds[2].rows["train"]
    return f"{len(dataset.labels):,} examples of {len(dataset.class_names)} classes; a cell trains on {len(train):,}"


def _weights(backbone: str, source: str | None) -> str:
    if needs_download(backbone, source):
        raise Note(f"not here yet; `onmar prepare` fetches them from {source or 'torchvision'}")
    return str(cached_weights(backbone, source))


def _policies(experiment: Experiment) -> str:
    check_policies(experiment)
    return "each fits its application"


def _plugins(experiment: Experiment) -> str:
    return f"{', '.join(plugin_digests(experiment)) or 'none in use'}; `onmar check` tries them out"
