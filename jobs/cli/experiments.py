"""The command line. Nothing imported at the top loads SciPy or pandas, so `plan` and `status` stay quick."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count
from ...pipeline.common.terminal import MESSAGES, OUTPUT
from ...pipeline.config.settings import DEFAULT_ENCODING
from ...pipeline.experiment.file import load_experiment
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import read_manifest
from ...pipeline.storage.preparation import prepare_experiment
from ..execution.local import run_here
from ..execution.processes import available_cores
from ..execution.task import run_scheduled
from ..planning.plan import make_estimate, make_plan, print_plan
from ..planning.submission import Submission, cancel_jobs, check_site, last_submission
from ..schedulers.sites import Site, load_site
from ..state.reconcile import adopt
from ..work.shard import due_shards
from . import templates, tools
from .options import (
    AsJson,
    ChainReport,
    Directory,
    DryRun,
    ExperimentName,
    Out,
    SiteName,
    TextEncoding,
    Workers,
    ledger_of,
)
from .status import print_failures, print_status, summarise

app = typer.Typer(
    help="Real-time AutoML experiments: plan the grid, run it here or on a cluster, and report.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(tools.app)
app.add_typer(templates.app, name="templates")


@app.command()
def plan(
    experiment: ExperimentName,
    as_json: AsJson = False,
    estimate: Annotated[bool, typer.Option("--estimate", help="Prepare the data and time a few evaluations.")] = False,
    site: SiteName = "generic",
) -> None:
    """Expand the grid. Needs no data, unless it is to estimate the cost."""
    loaded = load_experiment(experiment)
    found = make_plan(loaded)
    if estimate:
        profile = load_site(site)
        found["estimate"] = make_estimate(prepare_experiment(loaded), profile)
    print(json.dumps(found)) if as_json else print_plan(found)


@app.command()
def prepare(experiment: ExperimentName) -> None:
    """Download, check and cache the data and weights. No other step uses the network."""
    manifest = prepare_experiment(load_experiment(experiment))
    for pair, prepared in manifest.prepared.items():
        OUTPUT.print(f"{pair}: {prepared.folder}")
    if shards := due_shards(manifest, manifest.experiment.cells()):
        OUTPUT.print(f"{count(len(shards), 'shard')} of features to extract, which `run` or `submit` does first")


@app.command()
def run(
    experiment: ExperimentName,
    out: Out,
    workers: Workers = None,
) -> None:
    """Prepare, run the unfinished cells on this machine, and report."""
    ledger = ledger_of(out)
    manifest = adopt(ledger, prepare_experiment(load_experiment(experiment)))
    succeeded = run_here(ledger, manifest, workers or available_cores())
    if not succeeded:
        print_failures(summarise(ledger, manifest))
    try:
        report(out)
    except (InputError, OSError) as error:
        if succeeded:
            raise
        MESSAGES.print(f"no report: {error}")
    raise typer.Exit(0 if succeeded else 1)


@app.command()
def submit(
    experiment: ExperimentName,
    out: Out,
    site: SiteName = "generic",
    dry_run: DryRun = False,
    report: ChainReport = False,
) -> None:
    """Prepare, submit what is neither done nor alive, and return."""
    ledger, loaded, profile = ledger_of(out), load_experiment(experiment), load_site(site)
    check_site(ledger, profile, dry_run)
    manifest = adopt(ledger, prepare_experiment(loaded), write=not dry_run)
    Submission(ledger, manifest, profile, report).go(dry_run)


@app.command()
def resume(
    directory: Directory,
    site: Annotated[str | None, typer.Option(metavar="NAME_OR_FILE", help="By default, the last one used.")] = None,
    time: Annotated[str | None, typer.Option(help="A new time limit, such as 12h or 2-00:00:00.")] = None,
    memory: Annotated[str | None, typer.Option(help="A new amount of memory for each task, such as 64G.")] = None,
    dry_run: DryRun = False,
    report: ChainReport = False,
) -> None:
    """Submit again just what is neither done nor alive."""
    ledger = ledger_of(directory)
    stored, last = read_manifest(ledger.folder), last_submission(ledger)
    profile = Site.model_validate(last.site) if last and site is None else load_site(site or "generic")
    profile, chained = profile.changed(time=time, memory=memory), report or bool(last and last.report)
    check_site(ledger, profile, dry_run)
    if not stored.is_a_model:
        stored = adopt(ledger, prepare_experiment(stored.experiment, stored.prepared), write=not dry_run)
    Submission(ledger, stored, profile, chained and not stored.is_a_model).go(dry_run)


@app.command()
def status(directory: Directory, as_json: AsJson = False) -> None:
    """Count the cells by state, and list failures by cause."""
    ledger = ledger_of(directory)
    found = summarise(ledger, read_manifest(ledger.folder))
    print(json.dumps(found)) if as_json else print_status(found)
    raise typer.Exit(1 if found["failed"] else 0)


@app.command()
def cancel(directory: Directory) -> None:
    """Cancel this experiment's jobs and no others."""
    ledger = ledger_of(directory)
    read_manifest(ledger.folder)
    cancel_jobs(ledger)


@app.command()
def report(
    source: Annotated[
        Path, typer.Argument(metavar="DIR_OR_TABLE", help="An experiment's folder, or a CSV, Parquet or Excel file.")
    ],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write DIR/report. A table needs this.")] = None,
    encoding: TextEncoding = DEFAULT_ENCODING,
) -> None:
    """Write the report: one page, with its tables and figures."""
    from ...analysis.loading.from_folder import study_of_folder
    from ...analysis.loading.from_table import study_of_table
    from ...analysis.page.report import write_report

    source = source.expanduser().resolve()
    if not source.exists():
        raise InputError(f"{source}: no such folder or file")
    if out is None and source.is_file():
        raise InputError("a report on a table needs --out DIR")
    study = study_of_table(source, encoding) if source.is_file() else study_of_folder(Folder(source))
    OUTPUT.print(str(write_report(study, ledger_of(out or source).folder.root / "report")))


@app.command(hidden=True)
def task(directory: Directory, claim: int, index: int) -> None:
    """What a PBS script runs."""
    run_scheduled(str(directory), claim, index)


def main() -> None:
    try:
        app(prog_name="onmar")
    except (InputError, OSError) as error:
        MESSAGES.print(f"onmar: {error}")
        sys.exit(2)
