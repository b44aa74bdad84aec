"""`onmar templates`: evolve an ensemble for a table, and use it."""

import gc
import math
import time
from pathlib import Path
from typing import Annotated

import typer

from ...pipeline.common.errors import InputError, unknown
from ...pipeline.common.resources import available_cores, peak_memory
from ...pipeline.common.terminal import print_warnings
from ...pipeline.config.settings import DEFAULT_ENCODING
from ...pipeline.table_model.record import member_cell, read_model
from ..execution.local import run_here
from ..execution.processes import use_one_thread
from ..planning.status import status_of
from ..planning.submission import Submission, check_site
from ..schedulers.profiles import load_site
from ..work.workloads import Members
from .options import CsvOut, TextEncoding, Workers, check_new, ledger_of, write_csv
from .status import print_failures
from .template_summary import print_members, print_template

app = typer.Typer(help="Evolve a hierarchical ensemble for a table, and use it.", no_args_is_help=True)

_USUAL_METRICS = {"classification": "accuracy", "regression": "rmse"}
_STARTING_SECONDS = 0.5  # Of Python itself, before this command begins.

TableFile = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV, ARFF, Parquet or Excel file.")]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="The folder that `fit` wrote.")]


@app.command()
def fit(
    table: TableFile,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column that is to be predicted.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="A folder for the model.")],
    task: Annotated[str, typer.Option(metavar="NAME", help="classification or regression.")] = "classification",
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default accuracy, or rmse. Any scorer of scikit-learn.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class that f1 and the like are about.")
    ] = None,
    weight: Annotated[str | None, typer.Option(metavar="COLUMN", help="How much each row counts.")] = None,
    group: Annotated[str | None, typer.Option(metavar="COLUMN", help="Hold out whole groups of rows.")] = None,
    ordered: Annotated[bool, typer.Option("--ordered", help="The rows are in time order: hold out the last.")] = False,
    time_limit: Annotated[float, typer.Option(metavar="SECONDS", min=1, max=30 * 86400)] = 60,
    generations: Annotated[
        int | None, typer.Option(min=0, max=10**6, help="Stop after so many, repeatably. With 0 there is no search.")
    ] = None,
    template: Annotated[str | None, typer.Option(help="Train this template, with no search.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Leave it out. May be repeated.")] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="It holds names, such as postcodes, and their letter case matters."),
    ] = None,
    encoding: TextEncoding = DEFAULT_ENCODING,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    metadatabase: Annotated[str | None, typer.Option(metavar="DIR", help="Seed from it, and add to it.")] = None,
    seed_from_same_data: Annotated[
        bool, typer.Option("--seed-from-same-data", help="Also from searches on these rows, which flatters the score.")
    ] = False,
    shard_rows: Annotated[int, typer.Option(min=100, help="A larger table gets a member for each shard.")] = 50_000,
    site: Annotated[str | None, typer.Option(metavar="NAME_OR_FILE", help="Train the members on a cluster.")] = None,
    workers: Workers = None,
) -> None:
    """Evolve a template, score it on held-out rows, and train it."""
    start, ledger, profile = time.monotonic(), ledger_of(out), load_site(site) if site else None
    if math.isnan(time_limit):
        raise InputError("--time-limit should be a number of seconds")
    if (task := task.lower()) not in _USUAL_METRICS:
        raise InputError(f"--task: {unknown('task', task, _USUAL_METRICS)}")
    if profile:
        check_site(ledger, profile, dry_run=False)
    use_one_thread()
    gc.disable()  # Collecting during these imports, and again at the exit, would take a second of the limit.
    from ...pipeline.table_model.evolving import evolve_model
    from ...pipeline.table_model.members import train_member
    from ...pipeline.table_model.request import Means, Request

    gc.freeze()
    gc.enable()

    request = Request(
        *(target, time_limit, generations, template, ignore or [], text or [], seed, shard_rows, metadatabase),
        *(encoding, task, metric or _USUAL_METRICS[task]),
        group=group,
        ordered=ordered,
        weight=weight,
        positive=positive,
        seed_from_same_data=seed_from_same_data,
    )
    root, cores = ledger.folder.root, workers or available_cores()
    model = evolve_model(table.expanduser(), request, root, Means(start - _STARTING_SECONDS, cores, not profile))
    members = Members(ledger.folder, model.shards)
    print_template(model)
    if profile:
        Submission(ledger, members, profile).go(dry_run=False)
    elif 1 in (model.shards, cores):  # Starting a worker would take seconds.
        for shard in range(model.shards):
            if not ledger.folder.is_done(member_cell(shard)):
                train_member(ledger.folder, shard, peak_memory)
    elif not run_here(ledger, members, cores):
        print_failures(status_of(ledger, members))
        raise typer.Exit(1)
    print_members(root, model)


@app.command()
def show(model: ModelFolder) -> None:
    """Print a model's template, its scores, the best candidates and the importance of each column."""
    found = read_model(model.expanduser())
    print_warnings(found.warnings)
    print_template(found)
    print_members(model.expanduser(), found)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The folder that `fit` or `onmar export` wrote.")],
    table: TableFile,
    out: CsvOut = None,
    encoding: TextEncoding = DEFAULT_ENCODING,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add a column for each class.")] = False,
) -> None:
    """Write a prediction for each row, as CSV."""
    from ...pipeline.api.load import load_model

    check_new(out)
    found = load_model(model)
    if found.medium != "tables":
        raise InputError(f"the model in {model} takes {found.medium}, and no table; use `onmar apply`")
    of_classes = found.probability_columns(probabilities)
    lines, outputs = found.for_table_file(table.expanduser(), encoding, not found.why_no_probabilities())
    columns = {"line": lines.tolist(), "prediction": found.in_words(outputs.predicted).tolist()}
    if outputs.probabilities is not None:
        columns["confidence"] = [
            f"{outputs.probabilities[row, best]:.4f}" for row, best in enumerate(outputs.predicted)
        ]
        columns |= {name: outputs.probabilities[:, at].tolist() for at, name in enumerate(of_classes)}
    write_csv(out, list(columns), zip(*columns.values(), strict=True))
