"""The commands around an experiment: writing and checking one, and using what it found."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ...pipeline.common import atomic
from ...pipeline.common.errors import InputError, unknown
from ...pipeline.common.terminal import MESSAGES, OUTPUT
from ...pipeline.config import tomlfile
from ...pipeline.config.settings import DEFAULT_ENCODING
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.file import load_experiment
from ...pipeline.experiment.problem import extracted_here
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest, read_manifest
from ...pipeline.storage.preparation import prepare_experiment
from ..execution.processes import use_one_thread
from ..work.pair import Pair, pairs_of
from .doctor import examine
from .options import CsvOut, Directory, ExperimentName, SkipUnavailable, TextEncoding, check_new, ledger_of, write_csv
from .schedule import print_schedule

app = typer.Typer()

CellName = Annotated[
    str, typer.Argument(metavar="CELL", help="As cnn/digits/baseline/run-007, or cnn/digits/baseline/7.")
]


@app.command()
def init(file: Annotated[Path, typer.Argument(metavar="[FILE]")] = Path("experiment.toml")) -> None:
    """Write a commented experiment file to start from."""
    file = file.expanduser()
    if file.is_dir():
        file /= "experiment.toml"
    check_new(file)
    atomic.write_text(file, tomlfile.shipped("onmar.experiments")["starter"].read_text(), exclusive=True)
    OUTPUT.print(f"wrote {file}; it runs as it is, with `onmar run {file} --out runs/first`")


@app.command()
def doctor(
    experiment: Annotated[str | None, typer.Argument(metavar="[EXPERIMENT]")] = None,
    site: Annotated[str | None, typer.Option(metavar="NAME_OR_FILE", help="Also ask its scheduler.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also check this folder's file system.")] = None,
) -> None:
    """Check the environment, data, weights, scheduler and account. Downloads and submits nothing."""
    verdicts = []
    for finding in examine(experiment, site, ledger_of(out) if out else None):
        verdicts.append(finding.verdict)
        style = {"ok": None, "note": "yellow", "FAIL": "red"}[finding.verdict]
        OUTPUT.print(f"{finding.verdict:5} {finding.subject}: {finding.detail}", style=style)
    raise typer.Exit(2 if "FAIL" in verdicts else 0)


@app.command()
def check(experiment: ExperimentName, skip_unavailable: SkipUnavailable = False) -> None:
    """Try an experiment's applications, and its own approaches, against what onmar relies on."""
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
            is_sound[pair] = passes(pair.name, breach_in(partial(check_application, problem)))
            broken |= not is_sound[pair]
        if is_sound[pair] and approach.plugin:
            problem = extracted_here(manifest.setup_of(cell), pair.prepared, 0)
            broken |= not passes(f"{cell.pair}/{cell.approach}", breach_in(partial(check_approach, problem, approach)))
    raise typer.Exit(1 if broken else 0)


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
    directory: Directory,
    cell: CellName,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Images, clips or tables, or folders of them.")
    ],
    out: CsvOut = None,
    encoding: TextEncoding = DEFAULT_ENCODING,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add a column for each class.")] = False,
) -> None:
    """Predict for new examples with a cell's kept model, as CSV."""
    folder, manifest, found = _finished(directory, cell)
    check_new(out)
    if absent := [path for path in paths if not path.expanduser().exists()]:
        raise InputError(f"{absent[0]}: no such file or folder")
    use_one_thread()
    from ...pipeline.api.predict import open_kept

    unreadable: list[str] = []
    kept = open_kept(folder, manifest, found)
    header = ["example", *kept.columns(probabilities)]
    rows = list(kept.apply([path.expanduser() for path in paths], unreadable.append, encoding, probabilities))
    write_csv(out, header, rows)
    if unreadable:
        MESSAGES.print("\n  ".join(["onmar: left out, since they cannot be read:", *unreadable]))
        raise typer.Exit(2)


def _finished(directory: Path, name: str) -> tuple[Folder, Manifest, Cell]:
    folder = ledger_of(directory).folder
    manifest = read_manifest(folder)
    experiment = manifest.experiment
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
