"""`onmar templates`: evolve an ensemble for a table, and use it."""

import gc
import math
import time
from pathlib import Path
from typing import Annotated

import typer

from ...pipeline.common.errors import InputError, unknown
from ...pipeline.common.formatting import count
from ...pipeline.common.resources import available_cores, peak_memory
from ...pipeline.common.terminal import OUTPUT, print_warnings
from ...pipeline.config.settings import DEFAULT_ENCODING
from ...pipeline.engine.metrics import METRICS
from ...pipeline.table_model.record import Model, member_cell, read_model
from ..execution.local import run_here
from ..execution.processes import use_one_thread
from ..planning.status import status_of
from ..planning.submission import Submission, check_site
from ..schedulers.profiles import load_site
from ..work.workloads import Members
from .options import CsvOut, TextEncoding, Workers, check_new, ledger_of, write_csv
from .status import print_failures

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
    metric: Annotated[str | None, typer.Option(metavar="NAME", help="By default accuracy, or rmse.")] = None,
    group: Annotated[str | None, typer.Option(metavar="COLUMN", help="Hold out whole groups of rows.")] = None,
    ordered: Annotated[bool, typer.Option("--ordered", help="The rows are in time order: hold out the last.")] = False,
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
    if (task := task.lower()) not in _USUAL_METRICS:
        raise InputError(f"--task: {unknown('task', task, _USUAL_METRICS)}")
    if profile:
        check_site(ledger, profile, dry_run=False)
    use_one_thread()
    gc.disable()  # Collecting during these imports, and again at the exit, would take a second of the limit.
    from ...pipeline.table_model.evolving import Means, Request, evolve_model
    from ...pipeline.table_model.members import train_member

    gc.freeze()
    gc.enable()

    request = Request(
        *(target, time_limit, generations, template, ignore or [], text or [], seed, shard_rows, metadatabase),
        *(encoding, task, metric or _USUAL_METRICS[task]),
        group=group,
        ordered=ordered,
    )
    root, cores = ledger.folder.root, workers or available_cores()
    model = evolve_model(table.expanduser(), request, root, Means(start - _STARTING_SECONDS, cores, not profile))
    members = Members(ledger.folder, model.shards)
    _print_template(model)
    if profile:
        Submission(ledger, members, profile).go(dry_run=False)
    elif 1 in (model.shards, cores):  # Starting a worker would take seconds.
        for shard in range(model.shards):
            if not ledger.folder.is_done(member_cell(shard)):
                train_member(ledger.folder, shard, peak_memory)
    elif not run_here(ledger, members, cores):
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


def _print_template(model: Model) -> None:
    from ...pipeline.templates.drawing import drawn
    from ...pipeline.templates.text import parse

    OUTPUT.print(f"template: {model.template}\n")
    OUTPUT.print(drawn(parse(model.template, "classifier" if model.classes else "regressor")), soft_wrap=False)
    OUTPUT.print()
    if model.metric != "accuracy":
        OUTPUT.print(_held_out_score(model))
    if model.accuracy is not None:
        OUTPUT.print(
            f"held-out accuracy {_with_interval(model.accuracy, model.held_out_rows)}; "
            f"balanced {model.balanced_accuracy:.3f}; the commonest class gets {model.majority_accuracy:.3f}"
        )
    how = f"evolved for {count(model.generations, 'generation')} and trained" if model.generations else "trained"
    OUTPUT.print(f"  {how} on {count(model.searched_rows, 'row')}, and scored on {model.held_out_rows:,} others")


def _held_out_score(model: Model) -> str:
    title = METRICS[model.metric].title
    if model.score is not None and not math.isnan(model.score):  # Earlier formats have NaN for None.
        return f"held-out {title} {model.score:.4g}; a constant prediction gets {model.constant_score:.4g}"
    target = "class" if model.classes else "target"
    other = "--seed" if not model.request.get("ordered") else "order of the rows"
    return (
        f"the held-out {title} is undefined, since all held-out rows have the same {target}. "
        f"More rows, another {other} or another --metric may give a score"
    )


def _print_members(root: Path, model: Model) -> None:
    from ...pipeline.engine.application import Score
    from ...pipeline.table_model.scores import score_of
    from ...pipeline.table_model.voting import members_done, vote_on_held_out

    if (done := members_done(root, model)) < model.shards:
        OUTPUT.print(f"{done} of {count(model.shards, 'member')} trained; see `onmar status {root}`")
        return
    if model.shards == 1:
        OUTPUT.print(f"the model in {root} is that template, trained on all {model.rows:,} rows")
        return
    truth, tally = vote_on_held_out(root, model)
    metric = METRICS[model.metric]
    if model.metric != "accuracy" and (value := score_of(metric, truth, tally.means())) is not None:
        OUTPUT.print(f"the members' mean has a held-out {metric.title} of {value:.4g}")
    if model.classes:
        score = Score.of(truth, tally.winners())
        OUTPUT.print(
            f"the vote's held-out accuracy {_with_interval(score.accuracy, model.held_out_rows)}; "
            f"balanced {score.balanced_accuracy:.3f}"
        )
    OUTPUT.print(f"  {model.shards} members in {root}, trained on {model.rows:,} rows, and scored on the same others")


def _with_interval(accuracy: float, rows: int) -> str:
    from scipy.stats import binomtest

    low, high = binomtest(round(accuracy * rows), rows).proportion_ci(method="wilson")
    return f"{accuracy:.3f} (95% interval {low:.3f} to {high:.3f})"
