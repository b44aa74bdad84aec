"""The arguments that several commands take."""

import codecs
import csv
import io
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from ...pipeline.common import atomic
from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import inert
from ...pipeline.config.settings import text_encoding
from ...pipeline.storage.folder import Folder
from ..planning.preparation import Place
from ..state.ledger import Ledger

ExperimentName = Annotated[
    str, typer.Argument(metavar="EXPERIMENT", help="A TOML file, or a shipped experiment's name.")
]
Directory = Annotated[Path, typer.Argument(metavar="DIR", help="The experiment's folder.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder that holds everything about this experiment.")]
SiteName = Annotated[str, typer.Option(metavar="NAME_OR_FILE", help="A shipped site profile, or a file of your own.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the scripts and submit nothing.")]
ChainReport = Annotated[bool, typer.Option("--report", help="Also submit a job that writes the report afterwards.")]
SkipUnavailable = Annotated[
    bool, typer.Option("--skip-unavailable", help="Go on without the datasets that cannot be fetched.")
]
TrustFiles = Annotated[
    bool,
    typer.Option(
        "--trust-files", help="When rebuilding a lost manifest, keep old files that do not name their settings."
    ),
]
Redo = Annotated[
    list[str] | None,
    typer.Option(metavar="APPROACH", help="Set this approach's cells aside, and compute them again. May be repeated."),
]
MixVersions = Annotated[
    bool, typer.Option("--mix-versions", help="Run the remaining cells with edited plug-ins, beside the finished ones.")
]
Prepare = Annotated[
    Place, typer.Option(case_sensitive=False, help="Where to prepare the data. auto uses a job if it is much work.")
]
Workers = Annotated[int | None, typer.Option(min=1, max=1024, help="Cells at once; by default, one a core.")]
CsvOut = Annotated[Path | None, typer.Option(metavar="FILE", help="A new CSV file; by default, standard output.")]


def _known_encoding(name: str) -> str:
    try:
        return text_encoding(name)
    except ValueError as error:
        raise InputError(f"--encoding: {error}") from None


TextEncoding = Annotated[
    str, typer.Option(metavar="NAME", callback=_known_encoding, help="The table's text encoding, such as cp1252.")
]


def ledger_of(directory: Path) -> Ledger:
    root = directory.expanduser().resolve()
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file, and a folder is needed")
    return Ledger(Folder(root))


def check_new(path: Path | None) -> None:
    if path and path.expanduser().exists():
        raise InputError(f"{path} exists already; remove it, or choose another name")


def write_csv(out: Path | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if not out and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # A batch job's locale may be ASCII.
    with atomic.writing(out.expanduser(), exclusive=True) if out else nullcontext() as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file) if file else sys.stdout, lineterminator="\n")
        writer.writerows(map(inert, row) for row in chain([header], rows))
