"""`onmar doctor`: what would go wrong once jobs are running, found beforehand."""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

from ...pipeline.backbones import BackboneSettings
from ...pipeline.backbones.weights import cached_weights, needs_download
from ...pipeline.common import atomic, provenance
from ...pipeline.common.cards import too_old, unsupported_among
from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count, size
from ...pipeline.datasets.availability import folder_here
from ...pipeline.datasets.cache import cache_folder
from ...pipeline.datasets.locate import prepare
from ...pipeline.datasets.named import NAMED
from ...pipeline.experiment.file import load_experiment
from ...pipeline.experiment.grid import Experiment, Setup
from ...pipeline.experiment.problem import Problem
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.preparation import check_engine, plugin_digests
from ..planning.submission import check_site
from ..schedulers import SCHEDULERS
from ..schedulers.profiles import load_site
from ..schedulers.sites import Site
from ..state.ledger import Claim, Ledger

_LIBRARIES = ("sklearn", "xgboost", "torch", "torchvision", "av", "pyarrow", "matplotlib", "submitit")
_LITTLE_ROOM = 2 * 2**30
_SETUP_SECONDS = 300
_FAILED_LINE = "onmar-failed-line: "


class Finding(NamedTuple):
    verdict: Literal["ok", "note", "FAIL"]
    subject: str
    detail: str


class _Note(Exception):
    """No fault, but worth knowing."""


def examine(experiment: str | None, site: str | None, out: Ledger | None) -> Iterator[Finding]:
    loaded, on_a_cluster = load_experiment(experiment) if experiment else None, bool(site or shutil.which("sbatch"))
    checks: dict[str, Callable[[], str]] = {"environment": partial(_environment, on_a_cluster)}
    checks["cache"] = partial(_folder, cache_folder(), on_a_cluster)
    if out:
        checks["out"] = partial(_folder, out.folder.root, on_a_cluster)
    for setup in loaded.setups.values() if loaded else ():
        checks[f"data of {setup.application}/{setup.dataset}"] = partial(_data, setup)
        if isinstance(settings := setup.settings, BackboneSettings):
            for name in settings.backbones:
                checks[f"weights of {name} for {setup.application}"] = partial(
                    _weights, name, settings.weights.get(name)
                )
    if loaded and any(named for _, named in loaded.plugins):
        checks["plug-ins"] = partial(_plugins, loaded)
    checks["scheduler"] = partial(_scheduler, site, out) if site else partial(_any_scheduler, out)
    if site:
        with suppress(InputError):  # The scheduler's check says what is wrong with the file.
            checks |= _site_checks(load_site(site))
    if loaded and any(setup.settings.device_name() == "cuda" for setup in loaded.setups.values()):
        checks["GPU"] = partial(_gpu, site or ("generic" if on_a_cluster else None))
    for subject, check in checks.items():
        try:
            yield Finding("ok", subject, check())
        except _Note as note:
            yield Finding("note", subject, str(note))
        except (InputError, OSError) as error:
            yield Finding("FAIL", subject, str(error))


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
    if (free := shutil.disk_usage(existing).free) < _LITTLE_ROOM:
        raise _Note(f"only {size(free)} are free at {path}")
    if on_a_cluster:
        _check_shared(existing)
    return f"{path}, with {size(free)} free before any quota"


def _check_shared(path: Path) -> None:
    mounts = (each for each in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(each.mountpoint))
    mount = max(mounts, key=lambda each: len(each.mountpoint), default=None)
    if mount and mount.fstype in ("tmpfs", "overlay", "ext4", "xfs", "btrfs"):
        raise _Note(f"{path} lies on a local file system ({mount.fstype}), and compute nodes must see it")


def _data(setup: Setup) -> str:
    check_engine(setup)
    if not (setup.data.path or NAMED[setup.dataset].built_in or folder_here(setup.dataset)):
        raise _Note("not here yet; `onmar prepare` downloads it, on a machine with a network")
    dataset = prepare(setup.dataset, setup.data, setup.medium)
    train = Problem(setup, dataset, 0).folds[2].rows["train"]
    return f"{len(dataset.labels):,} examples of {len(dataset.class_names)} classes; a cell trains on {len(train):,}"


def _weights(backbone: str, source: str | None) -> str:
    if needs_download(backbone, source):
        raise _Note(f"not here yet; `onmar prepare` fetches them from {source or 'torchvision'}")
    return str(cached_weights(backbone, source))


def _plugins(experiment: Experiment) -> str:
    return f"{', '.join(plugin_digests(experiment)) or 'none in use'}; `onmar check` tries them out"


def _any_scheduler(out: Ledger | None) -> str:
    """With no site named, it is no fault if there is none."""
    try:
        return _scheduler("generic", out)
    except InputError as error:
        raise _Note(f"`onmar run` needs none, but `submit` without --site would fail: {error}") from None


def _scheduler(name: str, out: Ledger | None) -> str:
    site = load_site(name)
    ledger = out or Ledger(Folder(Path(tempfile.gettempdir())))
    check_site(ledger, site, dry_run=False)
    scheduler = SCHEDULERS[site.scheduler]
    limits = scheduler.limits(site)
    refusal = scheduler.refusal(ledger.job(Claim(0, [["probe"]], site.model_dump())))
    if refusal and refusal.certain:
        raise InputError(refusal.reason)
    if refusal:
        raise _Note(refusal.reason)
    memory = size(site.memory_bytes) if site.memory_bytes else "the default memory"
    return (
        f"{limits.cluster} accepts a task of {count(site.cores, 'core')}, {memory} and "
        f"{site.minutes} minutes, for the account {site.account or 'that is your default'}"
    )


def _site_checks(site: Site) -> dict[str, Callable[[], str]]:
    checks: dict[str, Callable[[], str]] = {}
    if site.setup:
        checks["setup"] = partial(_setup_lines, site)
    cautions = SCHEDULERS[site.scheduler].cautions()
    if cautions:
        checks["variables"] = partial(_note, " ".join(cautions))
    return checks


def _note(message: str) -> str:
    raise _Note(message)


def _setup_lines(site: Site) -> str:
    """Runs them as a task's script would, and then onmar."""
    report_failures = f"trap 'echo \"{_FAILED_LINE}$BASH_COMMAND\" >&2; exit 1' ERR"
    start_onmar = shlex.join([sys.executable, "-P", "-m", "onmar.jobs", "--version"])
    script = "\n".join([report_failures, *site.setup, "trap - ERR", start_onmar])
    try:
        done = subprocess.run(["bash", "-c", script], input="", capture_output=True, text=True, timeout=_SETUP_SECONDS)
    except subprocess.TimeoutExpired:
        raise InputError(f"the site's `setup` lines had not ended after {_SETUP_SECONDS} s") from None
    if not done.returncode and re.search(r"^onmar \d", done.stdout, re.MULTILINE):
        return f"onmar starts after the site's {count(len(site.setup), 'line')}, on this machine"
    said, _, line = done.stderr.partition(_FAILED_LINE)
    last_words = said.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
    fault = f"`{line.strip()}` fails" if line else "onmar does not start after the site's `setup` lines"
    raise InputError(f"{fault} on this machine ({last_words})")


def _gpu(site_name: str | None) -> str:
    """Of the site, or with none, of this machine."""
    import torch

    from ...pipeline.common.devices import device_named

    if not torch.version.cuda:
        raise InputError('the experiment has device = "cuda", and this build of torch has no CUDA')
    if site_name is None:
        return torch.cuda.get_device_name(device_named("cuda"))
    site = load_site(site_name)
    if not (site.gpus or "gpu" in f"{site.options}{site.constraint}"):
        raise InputError('the experiment has device = "cuda", and the site\'s options ask for no GPU')
    cards = unsupported_among(SCHEDULERS[site.scheduler].gpu_models(site), torch.__config__.show())
    if cards:
        raise InputError(f"a task could get an old card, and {too_old(cards)}")
    return f"torch is built for CUDA {torch.version.cuda}, and the site names no card that is too old for it"
