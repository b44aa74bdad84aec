"""The commands that write an experiment and check one."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ...pipeline.common import atomic
from ...pipeline.common.errors import InputError, unknown
from ...pipeline.common.terminal import OUTPUT
from ...pipeline.config import tomlfile
from ...pipeline.experiment.file import load_experiment
from ...pipeline.experiment.problem import extracted_here
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.preparation import prepare_experiment
from ..execution.processes import use_one_thread
from ..work.pair import Pair, pairs_of
from .doctor import examine
from .options import ExperimentName, SkipUnavailable, check_new, ledger_of

app = typer.Typer()


@app.command()
def init(
    file: Annotated[Path, typer.Argument(metavar="[FILE]")] = Path("experiment.toml"),
    source: Annotated[
        str | None, typer.Option("--from", metavar="NAME", help="Copy this shipped experiment, such as paper.")
    ] = None,
) -> None:
    """Write a commented experiment file to start from."""
    shipped = tomlfile.shipped("onmar.experiments")
    name = tomlfile.fold_case(source or "starter").removesuffix(".toml")
    if name not in shipped:
        raise InputError(f"--from: {unknown('experiment', name, shipped)}")
    file = file.expanduser()
    if file.is_dir():
        file /= "experiment.toml"
    if (hidden := str(file).lower()) in shipped:
        raise InputError(
            f"a file called {file} would hide the shipped experiment of that name. For a copy of that experiment, use "
            f"`onmar init {hidden}.toml --from {hidden}`"
        )
    check_new(file)
    atomic.write_text(file, shipped[name].read_text(), exclusive=True)
    if source:
        OUTPUT.print(f"wrote {file}; `onmar plan {file} --estimate` says what it costs")
    else:
        OUTPUT.print(f"wrote {file}; it runs as it is, with `onmar run {file} --out runs/first`")


@app.command()
def doctor(
    experiment: Annotated[str | None, typer.Argument(metavar="[EXPERIMENT]")] = None,
    site: Annotated[str | None, typer.Option(metavar="NAME_OR_FILE", help="Also ask its scheduler.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also check this folder's file system.")] = None,
    gpu: Annotated[bool, typer.Option("--gpu", help="Also try each application on this machine's GPU.")] = False,
) -> None:
    """Check the environment, data, weights, scheduler and account. Downloads and submits nothing."""
    verdicts = []
    for finding in examine(experiment, site, ledger_of(out) if out else None, gpu):
        verdicts.append(finding.verdict)
        style = {"ok": None, "note": "yellow", "FAIL": "red"}[finding.verdict]
        OUTPUT.print(f"{finding.verdict:5} {finding.subject}: {finding.detail}", style=style)
    raise typer.Exit(2 if "FAIL" in verdicts else 0)


@app.command()
def check(experiment: ExperimentName, skip_unavailable: SkipUnavailable = False) -> None:
    """Try an experiment's applications, and its own approaches, against what onmar relies on.

    It names the first fault that it finds in each, and then exits with status 1.

    A step must not change the state that it was given, read the test part, or have randomness that does not come from
    rng. A state must not depend on the test labels or inputs. States and designs must be the same after saving and
    loading, and the number of meta-features must not change.

    A gate or meta-learner must decide alike when the cell is repeated or resumed. A rule must keep to the budget,
    unless it is a gate that runs the GA.
    """
    use_one_thread()
    manifest = prepare_experiment(load_experiment(experiment), skip_unavailable=skip_unavailable)
    loaded = manifest.experiment
    broken = False
    from ...pipeline.api.checks import breach_in, check_application, check_approach

    def passes(subject: str, breach: str | None) -> bool:
        OUTPUT.print(f"FAIL  {subject}: {breach}" if breach else f"ok    {subject}", style="red" if breach else None)
        return not breach

    first_pairs: dict[str, str] = {}
    for setup in loaded.setups.values():
        first_pairs.setdefault(setup.application, setup.pair)
    pairs = pairs_of(Folder(Path()), manifest)
    is_sound: dict[Pair, bool] = {}  # The application is checked again for a variant that changes its settings.
    for cell in loaded.only(first_pairs.values()).first_runs():
        pair, approach = pairs[manifest.setup_name(cell)], manifest.approach_of(cell)
        if pair not in is_sound:
            problem = extracted_here(pair.setup, pair.prepared, 0)
            subject = pair.name if any(each.setup.pair == cell.pair for each in is_sound) else cell.pair
            is_sound[pair] = passes(subject, breach_in(partial(check_application, problem)))
            broken |= not is_sound[pair]
        if is_sound[pair] and approach.plugin:
            problem = extracted_here(manifest.setup_of(cell), pair.prepared, 0)
            broken |= not passes(f"{cell.pair}/{cell.approach}", breach_in(partial(check_approach, problem, approach)))
    raise typer.Exit(1 if broken else 0)
