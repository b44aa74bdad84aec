"""`onmar templates`: evolve an ensemble for a table, and use it."""

import math
import time
from pathlib import Path
from typing import Annotated

import typer

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count
from ...pipeline.common.resources import available_cores, peak_memory
from ...pipeline.common.terminal import OUTPUT, print_warnings
from ...pipeline.config.settings import DEFAULT_ENCODING
from ...pipeline.table_model.record import Model, read_model
from ..execution.local import run_here
from ..execution.processes import use_one_thread
from ..planning.status import status_of
from ..planning.submission import Submission, check_site
from ..schedulers.profiles import load_site
from ..work.workloads import Members
from .options import CsvOut, TextEncoding, Workers, check_new, ledger_of, write_csv
from .status import print_failures

app = typer.Typer(help="Evolve a hierarchical ensemble for a table, and use it.", no_args_is_help=True)

TableFile = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV, ARFF, Parquet or Excel file.")]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="The folder that `fit` wrote.")]


@app.command()
def fit(
    table: TableFile,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column that holds the classes.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="A folder for the model.")],
    time_limit: Annotated[float, typer.Option(metavar="SECONDS", min=1, max=30 * 86400)] = 60,
    generations: Annotated[int | None, typer.Option(min=1, max=10**6, help="Stop after so many, repeatably.")] = None,
    template: Annotated[str | None, typer.Option(help="Train this template, with no search.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Leave it out. May be repeated.")] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="It holds names, such as postcodes, and their letter case matters."),
    ] = None,
    encoding: TextEncoding = DEFAULT_ENCODING,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    metadatabase: Annotated[str | None, typer.Option(metavar="DIR", help="Seed from it, and add to it.")] = None,
    shard_rows: Annotated[int, typer.Option(min=100, help="A larger table gets a member for each shard.")] = 50_000,
    site: Annotated[str | None, typer.Option(metavar="NAME_OR_FILE", help="Train the members on a cluster.")] = None,
    workers: Workers = None,
) -> None:
    """Evolve a template, score it on held-out rows, and train it."""
    start, ledger, profile = time.monotonic(), ledger_of(out), load_site(site) if site else None
    if math.isnan(time_limit):
        raise InputError("--time-limit should be a number of seconds")
    if profile:
        check_site(ledger, profile, dry_run=False)
    use_one_thread()
    from ...pipeline.table_model.evolving import Request, evolve_model
    from ...pipeline.table_model.members import train_member
    from ...pipeline.table_model.voting import members_done

    request = Request(
        target, time_limit, generations, template, ignore or [], text or [], seed, shard_rows, metadatabase, encoding
    )
    root = ledger.folder.root
    model = evolve_model(table.expanduser(), request, root, start)
    members = Members(ledger.folder, model.shards)
    _print_template(model)
    if profile:
        Submission(ledger, members, profile).go(dry_run=False)
    elif model.shards == 1:
        if not members_done(root, model):
            train_member(ledger.folder, 0, peak_memory)
    elif not run_here(ledger, members, workers or available_cores()):
        print_failures(status_of(ledger, members))
        raise typer.Exit(1)
    _print_members(root, model)


@app.command()
def show(model: ModelFolder) -> None:
    """Print a model's template and scores."""
    found = read_model(model.expanduser())
    print_warnings(found.warnings)
    _print_template(found)
    _print_members(model.expanduser(), found)


@app.command()
def predict(
    model: ModelFolder, table: TableFile, out: CsvOut = None, encoding: TextEncoding = DEFAULT_ENCODING
) -> None:
    """Write a class for each row, as CSV."""
    found = read_model(model.expanduser())
    check_new(out)
    from ...pipeline.table_model.voting import predictions

    rows = predictions(model.expanduser(), found, table.expanduser(), encoding)
    write_csv(out, ["line", "prediction", "confidence"], ((line, name, f"{sure:.4f}") for line, name, sure in rows))


def _print_template(model: Model) -> None:
    from ...pipeline.templates.drawing import drawn
    from ...pipeline.templates.text import parse

    OUTPUT.print(f"template: {model.template}\n")
    OUTPUT.print(drawn(parse(model.template)), soft_wrap=False)
    how = f"evolved for {count(model.generations, 'generation')} and trained" if model.generations else "trained"
    OUTPUT.print(
        f"\nheld-out accuracy {_with_interval(model.accuracy, model.held_out_rows)}; "
        f"balanced {model.balanced_accuracy:.3f}; the commonest class gets {model.majority_accuracy:.3f}"
        f"\n  {how} on {count(model.searched_rows, 'row')}, and scored on {model.held_out_rows:,} others"
    )


def _print_members(root: Path, model: Model) -> None:
    from ...pipeline.table_model.voting import members_done, score_of_the_vote

    if (done := members_done(root, model)) < model.shards:
        OUTPUT.print(f"{done} of {count(model.shards, 'member')} trained; see `onmar status {root}`")
    elif model.shards == 1:
        OUTPUT.print(f"the model in {root} is that template, trained on all {model.rows:,} rows")
    else:
        score = score_of_the_vote(root, model)
        OUTPUT.print(
            f"the vote's held-out accuracy {_with_interval(score.accuracy, model.held_out_rows)}; "
            f"balanced {score.balanced_accuracy:.3f}"
            f"\n  {model.shards} members in {root}, trained on {model.rows:,} rows, and scored on the same others"
        )


def _with_interval(accuracy: float, rows: int) -> str:
    from scipy.stats import binomtest

    low, high = binomtest(round(accuracy * rows), rows).proportion_ci(method="wilson")
    return f"{accuracy:.3f} (95% interval {low:.3f} to {high:.3f})"
