"""The command line. Nothing imported at the top loads SciPy or pandas, so `plan` and `status` stay quick."""

import json
import sys
import tempfile
from dataclasses import asdict
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count
from ...pipeline.common.resources import available_cores
from ...pipeline.common.terminal import MESSAGES, OUTPUT
from ...pipeline.config.settings import DEFAULT_ENCODING
from ...pipeline.experiment.file import load_experiment
from ...pipeline.experiment.grid import Experiment
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import read_manifest
from ...pipeline.storage.policy_use import check_policies
from ...pipeline.storage.preparation import check_extras, check_probabilities, prepare_downloaded, prepare_experiment
from ..execution.local import run_here
from ..execution.scheduled import run_scheduled
from ..planning.cancellation import cancel_jobs
from ..planning.plan import GridCost, cost_of_grid, make_plan
from ..planning.preparation import Place, prepare_for_submission, prepared_again, would_overload_a_login_node
from ..planning.stand_ins import offline
from ..planning.status import status_of, statuses
from ..planning.submission import Submission, check_site, last_submission
from ..schedulers.profiles import load_site
from ..schedulers.sites import Site
from ..state.ledger import Ledger
from ..state.reconcile import install, take_up_a_new_cap
from ..state.versions import Wishes
from ..work.workloads import Grid, open_workload
from . import learn, models, templates, tools
from .looking import look_at_the_scores
from .options import (
    AsJson,
    ChainReport,
    Directory,
    DryRun,
    ExperimentName,
    MixVersions,
    Out,
    Prepare,
    Redo,
    SiteName,
    SkipUnavailable,
    TextEncoding,
    TrustFiles,
    Workers,
    ledger_of,
)
from .plan import print_cost, print_plan
from .status import print_failures, print_status

app = typer.Typer(
    help="Real-time AutoML experiments: plan the grid, run it here or on a cluster, and report.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(tools.app)
app.add_typer(models.app)
app.add_typer(learn.app)
app.add_typer(templates.app, name="templates")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"onmar {metadata.version('onmar')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def plan(
    experiment: ExperimentName,
    as_json: AsJson = False,
    estimate: Annotated[bool, typer.Option("--estimate", help="Time a few evaluations. Downloads nothing.")] = False,
    site: SiteName = "generic",
    skip_unavailable: SkipUnavailable = False,
) -> None:
    """Expand the grid, and perhaps estimate its cost."""
    loaded = load_experiment(experiment)
    check_extras(loaded)
    check_probabilities(loaded.setups.values())
    check_policies(loaded)
    cost = None
    if estimate:
        loaded, cost = _estimated(loaded, load_site(site), skip_unavailable)
    found = make_plan(loaded)
    if as_json:
        print(json.dumps(asdict(found) | ({"estimate": asdict(cost)} if cost else {})))
        return
    print_plan(found)
    if cost:
        print_cost(found, cost)


def _estimated(experiment: Experiment, site: Site, skip_unavailable: bool) -> tuple[Experiment, GridCost]:
    """Also gives the experiment without the datasets that were skipped."""
    with tempfile.TemporaryDirectory(prefix="onmar-") as scratch:
        timed, known = offline(experiment, Path(scratch), skip_unavailable=skip_unavailable)
        stood_in = [timed.all_setups()[name] for name in known]
        if would_overload_a_login_node(timed.only(timed.setups.keys() - {setup.pair for setup in stood_in})):
            MESSAGES.print(
                "warning: the estimate first prepares the data, which is more work than a login node may allow. "
                "If this is one, stop with Ctrl-C and run the command in an interactive job.",
                style="yellow",
            )
        manifest = prepare_for_submission(timed, known, Place.HERE, skip_unavailable=skip_unavailable)
        datasets = list(dict.fromkeys(setup.dataset for setup in stood_in))
        return experiment.only(manifest.experiment.setups), cost_of_grid(Grid(Folder(Path()), manifest), site, datasets)


@app.command()
def prepare(experiment: ExperimentName, skip_unavailable: SkipUnavailable = False) -> None:
    """Download, check and cache the data and weights, as `run` and `submit` do first."""
    manifest = prepare_experiment(load_experiment(experiment), skip_unavailable=skip_unavailable)
    folders = [f"{manifest.setups[name].pair}: {prepared.folder}" for name, prepared in manifest.prepared.items()]
    OUTPUT.print("\n".join(dict.fromkeys(folders)))
    grid = Grid(Folder(Path()), manifest)
    shards = grid.needed_first(grid.cells())
    if shards:
        OUTPUT.print(f"{count(len(shards), 'shard')} of features to extract, which `run` or `submit` does first")


@app.command()
def run(
    experiment: ExperimentName,
    out: Out,
    workers: Workers = None,
    skip_unavailable: SkipUnavailable = False,
    trust_files: TrustFiles = False,
    redo: Redo = None,
    mix_versions: MixVersions = False,
) -> None:
    """Prepare, run the unfinished cells on this machine, and report."""
    ledger = ledger_of(out)
    loaded = load_experiment(experiment)
    manifest = prepare_experiment(loaded, skip_unavailable=skip_unavailable)
    grid = install(ledger, manifest, loaded, Wishes(redo or (), mix_versions), trust_files=trust_files)
    list_broken_clips = partial(prepare_downloaded, manifest.experiment, manifest.prepared)
    succeeded = True
    look_at_the_scores(grid)
    while True:
        succeeded &= run_here(ledger, grid, workers or available_cores(), list_broken_clips, only_new=not succeeded)
        if not look_at_the_scores(grid):
            break
    if not succeeded:
        print_failures(status_of(ledger, grid))
    if grid.core_hours and (message := status_of(ledger, grid).cap_reached):
        MESSAGES.print(message)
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
    prepare: Prepare = Place.AUTO,
    skip_unavailable: SkipUnavailable = False,
    trust_files: TrustFiles = False,
    redo: Redo = None,
    mix_versions: MixVersions = False,
) -> None:
    """Prepare, submit what is neither done nor alive, and return."""
    ledger = ledger_of(out)
    loaded = load_experiment(experiment)
    profile = load_site(site)
    check_site(ledger, profile, dry_run)
    manifest = prepare_for_submission(loaded, {}, prepare, skip_unavailable=skip_unavailable)
    grid = install(
        ledger, manifest, loaded, Wishes(redo or (), mix_versions), write=not dry_run, trust_files=trust_files
    )
    if not dry_run:
        look_at_the_scores(grid)
    Submission(ledger, grid, profile, report).go(dry_run)


@app.command()
def resume(
    directory: Directory,
    site: Annotated[str | None, typer.Option(metavar="NAME_OR_FILE", help="By default, the last one used.")] = None,
    time: Annotated[str | None, typer.Option(help="A new time limit, such as 12h or 2-00:00:00.")] = None,
    memory: Annotated[str | None, typer.Option(help="A new amount of memory for each task, such as 64G.")] = None,
    dry_run: DryRun = False,
    report: ChainReport = False,
    prepare: Prepare = Place.AUTO,
    skip_unavailable: SkipUnavailable = False,
    mix_versions: MixVersions = False,
    as_submitted: Annotated[bool, typer.Option("--as-submitted", hidden=True)] = False,
) -> None:
    """Submit again just what is neither done nor alive."""
    ledger = ledger_of(directory)
    workload = open_workload(ledger.folder)
    last = last_submission(ledger)
    profile = Site.model_validate(last.site) if last and site is None else load_site(site or "generic")
    profile = profile.changed(time=time, memory=memory)
    check_site(ledger, profile, dry_run)
    if isinstance(workload, Grid):
        if not dry_run:
            take_up_a_new_cap(ledger.folder)
            look_at_the_scores(workload)
        wishes = Wishes(mix_versions=mix_versions, as_submitted=as_submitted)
        workload = prepared_again(ledger, prepare, wishes, write=not dry_run, skip_unavailable=skip_unavailable)
    Submission(ledger, workload, profile, report or bool(last and last.report)).go(dry_run)


@app.command(hidden=True)
def look(directory: Directory) -> None:
    """What follows a round of runs on a cluster: it submits the next round, or else sees to the report."""
    ledger = ledger_of(directory)
    grid = Grid(ledger.folder, read_manifest(ledger.folder))
    look_at_the_scores(grid)
    last = last_submission(ledger)
    assert last
    submission = Submission(ledger, grid, Site.model_validate(last.site), last.report, only_new=True)
    submission.go(dry_run=False)
    if last.report and not submission.has_sent_work:
        report(directory)


@app.command()
def status(
    directory: Directory,
    as_json: AsJson = False,
    watch: Annotated[bool, typer.Option("--watch", help="Redraw until nothing is running or queued.")] = False,
) -> None:
    """Count the cells by state, and list failures by cause."""
    ledger = ledger_of(directory)
    for found in statuses(ledger) if watch else [status_of(ledger, open_workload(ledger.folder))]:
        if as_json:
            print(json.dumps(asdict(found)), flush=True)
            continue
        if watch:
            OUTPUT.clear()
        print_status(found)
    raise typer.Exit(1 if found.failures else 0)


@app.command()
def cancel(directory: Directory) -> None:
    """Cancel this experiment's jobs and no others."""
    ledger = ledger_of(directory)
    if not ledger.folder.holds_work():
        open_workload(ledger.folder)  # Says so, if it is the wrong folder.
    cancel_jobs(ledger)


@app.command()
def report(
    source: Annotated[
        Path, typer.Argument(metavar="DIR_OR_TABLE", help="An experiment's folder, or a CSV, Parquet or Excel file.")
    ],
    others: Annotated[
        list[Path] | None, typer.Argument(metavar="[OTHER]...", help="More folders, to report on all together.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write DIR/report. A table, or several folders, need this.")
    ] = None,
    encoding: TextEncoding = DEFAULT_ENCODING,
    reference: Annotated[str | None, typer.Option(metavar="APPROACH", help="Compare the others with this one.")] = None,
    margin: Annotated[
        float | None,
        typer.Option(
            help="A smaller difference counts as none: in points, or in per cent of an error. "
            "By default it is the experiment's margin, or 1."
        ),
    ] = None,
) -> None:
    """Write the report: one page, with its tables and figures."""
    from ...analysis.loading.from_folder import study_of_folder
    from ...analysis.loading.from_table import study_of_table
    from ...analysis.page.report import write_report

    source, *more = paths = [each.expanduser().resolve() for each in (source, *(others or ()))]
    if absent := [path for path in paths if not path.exists()]:
        raise InputError(f"{absent[0]}: no such folder or file")
    if more and (tables := [path for path in paths if path.is_file()]):
        raise InputError(f"{tables[0]} is a file. Only folders can be reported on together, since a table has no seed")
    if out is None and (more or source.is_file()):
        raise InputError(f"a report on {'several folders' if more else 'a table'} needs --out DIR")
    study = study_of_table(source, encoding) if source.is_file() else study_of_folder(*map(Folder, paths))
    study = study.with_options(reference, margin)
    OUTPUT.print(str(write_report(study, ledger_of(out or source).folder.root / "report")))


@app.command(hidden=True)
def task(directory: Directory, claim: int, index: int) -> None:
    """What a scheduler starts."""
    raise typer.Exit(0 if run_scheduled(Ledger(Folder(directory)), claim, index) else 1)


def main() -> None:
    try:
        app(prog_name="onmar")
    except (InputError, OSError) as error:
        MESSAGES.print(f"onmar: {error}")
        sys.exit(2)
