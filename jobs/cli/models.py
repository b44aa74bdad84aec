"""The commands that use what a cell found."""

import math
import re
from pathlib import Path
from typing import Annotated

import typer

from ...pipeline.common.checksums import read_record
from ...pipeline.common.errors import InputError, unknown
from ...pipeline.common.formatting import count
from ...pipeline.common.terminal import MESSAGES, OUTPUT
from ...pipeline.config.settings import DEFAULT_ENCODING
from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest, read_manifest
from ..execution.processes import use_one_thread
from .options import CsvOut, Directory, TextEncoding, check_new, ledger_of, write_csv
from .schedule import print_schedule

app = typer.Typer()

CellName = Annotated[
    str,
    typer.Argument(metavar="CELL", help="As cnn/digits/baseline/run-007, cnn/digits/baseline/7 or cnn/digits/best."),
]


@app.command()
def show(directory: Directory, cell: CellName) -> None:
    """Print a cell's schedule of designs: what changed at which timestep."""
    from ...pipeline.storage.reading import read_cells, unusable_files

    folder, manifest, found = _finished(directory, cell)
    trace, unusable = read_cells(folder, manifest, "traces", [found])
    if trace is None:
        raise InputError(unusable_files(folder, "traces", unusable))
    print_schedule(trace[trace.phase == 2], manifest.setup_of(found).metric)


@app.command()
def apply(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="An experiment's folder, or a saved model.")],
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="[CELL] PATH...",
            help="The cell, unless DIR is a saved model. Then images, clips or tables, or folders of them.",
        ),
    ],
    out: CsvOut = None,
    encoding: TextEncoding = DEFAULT_ENCODING,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add a column for each class.")] = False,
) -> None:
    """Predict for new examples with a cell's kept model or a saved one, as CSV."""
    use_one_thread()
    from ...pipeline.api.load import holds_an_experiment, load_model
    from ...pipeline.api.predict import open_kept

    directory = directory.expanduser()
    finished = _finished(directory, arguments[0]) if holds_an_experiment(directory) else None
    paths = [Path(each).expanduser() for each in arguments[1 if finished else 0 :]]
    check_new(out)
    if not paths:
        raise InputError("name the new examples after the cell: images, clips or tables, or folders of them")
    if not finished:
        read_record(directory)  # A mistyped experiment's folder must not look like a missing example.
    if absent := [path for path in paths if not path.exists()]:
        raise InputError(f"{absent[0]}: no such file or folder")
    model = open_kept(*finished) if finished else load_model(directory)
    unreadable: list[str] = []
    header = ["example", "prediction", *model.probability_columns(probabilities)]
    rows = list(model.apply(paths, unreadable.append, encoding, probabilities))
    write_csv(out, header, rows)
    if unreadable:
        MESSAGES.print("\n  ".join(["onmar: left out, since they cannot be read:", *unreadable]))
        raise typer.Exit(2)


@app.command()
def export(
    directory: Directory,
    cell: CellName,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="A new folder for the model.")],
    refit: Annotated[bool, typer.Option("--refit", help="Replay the cell's schedule on all labelled data.")] = False,
) -> None:
    """Write a cell's kept model to a folder that needs neither the experiment nor the dataset."""
    finished = _finished(directory, cell)
    check_new(out)
    use_one_thread()
    from ...pipeline.api.exporting import export as export_model

    record = export_model(*finished, out.expanduser(), refit)
    OUTPUT.print(f"wrote {out}, a model that was trained on {count(record.trained_on, 'example')}")
    score = f"{record.metric} on the test part was {record.test_score:.4g}"
    OUTPUT.print(f"Before the refit, {score}. No data is left to score this model on." if refit else f"Its {score}.")
    held = record.training_examples_held
    if held is None:
        OUTPUT.print("It holds no training examples, unless the plug-in's predictor does.")
    elif held:
        OUTPUT.print(f"It needs {held:,} of its training examples, so share it only with people who may see the data.")
    else:
        OUTPUT.print("It holds no training examples.")


def _finished(directory: Path, name: str) -> tuple[Folder, Manifest, Cell]:
    folder = ledger_of(directory).folder
    manifest = read_manifest(folder)
    experiment = manifest.experiment
    if best := re.fullmatch(r"([^/]+/[^/]+)/best/?", name.strip().lower()):
        return folder, manifest, _best(folder, manifest, best[1])
    match = re.search(r"([^/]+)/([^/]+)/([^/]+)/(?:run-?)?(\d{1,9})(?:\.parquet|\.npz)?$", name.strip().lower())
    if not match:
        raise InputError(f"{name!r} is no cell; write one as {experiment.cells()[0]}")
    cell = Cell(match[1], match[2], match[3], int(match[4]))
    if cell.pair not in experiment.setups:
        raise InputError(unknown("pair", cell.pair, experiment.setups))
    if cell.approach not in experiment.approaches:
        raise InputError(unknown("approach", cell.approach, experiment.approaches))
    if not folder.is_done(cell):
        runs = experiment.runs_of(cell)
        raise InputError(f"{cell} has not finished" if cell.run < runs else f"the runs are 0 to {runs - 1}")
    return folder, manifest, cell


def _best(folder: Folder, manifest: Manifest, pair: str) -> Cell:
    """By the validation score, among the finished cells. Of equals, it is the first."""
    from ...pipeline.storage.reading import read_cells, unusable_files

    experiment = manifest.experiment
    if pair not in experiment.setups:
        raise InputError(unknown("pair", pair, experiment.setups))
    planned = [cell for cell in experiment.cells() if cell.pair == pair]
    cells = [cell for cell in planned if folder.is_done(cell)]
    if not cells:
        raise InputError(f"no cell of {pair} has finished")
    results, unusable = read_cells(folder, manifest, "results", cells)
    if unusable or results is None:
        raise InputError(unusable_files(folder, "results", unusable))
    metric = experiment.setups[pair].metric
    place = int(results.validation_score.map(metric.signed).fillna(-math.inf).argmax())
    among = count(len(cells), "cell") + (f"; {len(planned) - len(cells):,} more to come" if cells != planned else "")
    score = results.validation_score.iloc[place]
    MESSAGES.print(f"{cells[place]} has the best {metric.name} on validation, {score:.4g}, of {among}")
    return cells[place]
