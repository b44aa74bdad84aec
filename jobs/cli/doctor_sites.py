"""The checks of `onmar doctor` that concern a site: its scheduler, its setup lines and its GPUs."""

import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...pipeline.common.cards import too_old, unsupported_among
from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count, size
from ...pipeline.storage.folder import Folder
from ..planning.submission import check_site
from ..schedulers import SCHEDULERS
from ..schedulers.profiles import load_site
from ..schedulers.sites import Site
from ..state.ledger import Claim, Ledger

_SETUP_SECONDS = 300
_FAILED_LINE = "onmar-failed-line: "


class Note(Exception):
    """No fault, but worth knowing."""


def check_any_scheduler(out: Ledger | None) -> str:
    """With no site named, it is no fault if there is none."""
    try:
        return check_scheduler("generic", out)
    except InputError as error:
        raise Note(f"`onmar run` needs none, but `submit` without --site would fail: {error}") from None


def check_scheduler(name: str, out: Ledger | None) -> str:
    site = load_site(name)
    ledger = out or Ledger(Folder(Path(tempfile.gettempdir())))
    check_site(ledger, site, dry_run=False)
    scheduler = SCHEDULERS[site.scheduler]
    limits = scheduler.limits(site)
    refusal = scheduler.refusal(ledger.job(Claim(0, [["probe"]], site.model_dump())))
    if refusal and refusal.certain:
        raise InputError(refusal.reason)
    if refusal:
        raise Note(refusal.reason)
    memory = size(site.memory_bytes) if site.memory_bytes else "the default memory"
    return (
        f"{limits.cluster} accepts a task of {count(site.cores, 'core')}, {memory} and "
        f"{site.minutes} minutes, for the account {site.account or 'that is your default'}"
    )


def further_checks(site: Site) -> dict[str, Callable[[], str]]:
    checks: dict[str, Callable[[], str]] = {}
    if site.setup:
        checks["setup"] = partial(_setup_lines, site)
    cautions = SCHEDULERS[site.scheduler].cautions()
    if cautions:
        checks["variables"] = partial(_note, " ".join(cautions))
    return checks


def _note(message: str) -> str:
    raise Note(message)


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


def check_gpu(site_name: str | None) -> str:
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
