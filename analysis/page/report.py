"""Writes DIR/report: one page that needs nothing else, and each of its tables and figures as files."""

import base64
import io
from dataclasses import asdict
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from ...pipeline.common import atomic, provenance
from ..figures.style import fonts_for, styled
from ..loading.study import PAIR, Study
from ..statistics.comparisons import pairwise, ranks
from ..statistics.paper_claims import MARGIN, findings
from .answers import answers
from .cautions import cautions
from .contents import sections
from .tables import Table, as_csv, as_latex, as_markdown

_DPI = 170
_MOST_ROWS = 2000  # Of a table in the page, in Markdown or in LaTeX.
_INDEX = ".written"  # The files of the last report. Only those are ever removed.


def write_report(study: Study, folder: Path) -> Path:
    tests = pairwise(study)
    ranked = ranks(study, tests)
    contents = sections(study, tests, ranked)
    claims = findings(study, tests, ranked)
    warnings = cautions(study)
    files: dict[str, bytes] = {}

    tables = [table for section in contents for table in section.tables]
    if claims:
        tables.append(Table("claims", "", "", pd.DataFrame(map(asdict, claims))))
    files["tables/pairwise.csv"] = as_csv(Table("pairwise", "", "", tests)).encode()  # Also when it has no rows.
    for table in tables:
        files[f"tables/{table.name}.csv"] = as_csv(table).encode()
        if _is_readable(table):
            files[f"tables/{table.name}.md"] = as_markdown(table).encode()
            files[f"tables/{table.name}.tex"] = as_latex(table).encode()

    families, lacking = fonts_for(study.results[[*PAIR, "approach"]].drop_duplicates().to_numpy().ravel())
    if lacking:
        warnings.append(
            f"No installed font has the letters {''.join(sorted(lacking))}, so figures show boxes for them."
        )
    with styled(families):
        for picture in (picture for section in contents for picture in section.pictures):
            stem = f"figures/{picture.name}"
            files[f"{stem}.png"], files[f"{stem}.pdf"] = _render(picture.draw(picture.title))

    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True)
    files["index.html"] = (
        pages.get_template("report.html")
        .render(
            study=study,
            pairs=len(study.results[PAIR].drop_duplicates()),
            answers=answers(study, tests),
            warnings=warnings,
            claims=claims,
            margin=MARGIN,
            sections=[section for section in contents if section.pictures or section.tables],
            left_out=[section.title.lower() for section in contents if not (section.pictures or section.tables)],
            is_readable=_is_readable,
            png=lambda picture: base64.b64encode(files[f"figures/{picture.name}.png"]).decode(),
            version=provenance.versions().get("onmar"),
        )
        .encode()
    )
    _publish(files, folder)
    return folder / "index.html"


def _is_readable(table: Table) -> bool:
    return len(table.frame) <= _MOST_ROWS and table.name != "results"


def _render(figure: Figure) -> tuple[bytes, bytes]:
    png = io.BytesIO()
    pdf = io.BytesIO()
    figure.savefig(png, format="png", dpi=_DPI)
    figure.set_layout_engine(None)  # Once is enough, and it is half the work.
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    figure.clear()
    return png.getvalue(), pdf.getvalue()


def _publish(files: dict[str, bytes], folder: Path) -> None:
    """A figure of an earlier report must not pass for a new one, and a user's own files in the folder must stay."""
    index = folder / _INDEX
    earlier = set(index.read_text().split()) if index.exists() else set()
    for name, content in files.items():
        with atomic.writing(folder / name) as file:
            file.write(content)
    for path in [*folder.glob("tables/*"), *folder.glob("figures/*")]:
        if path.relative_to(folder).as_posix() in earlier - files.keys():
            path.unlink(missing_ok=True)
    atomic.write_text(index, "\n".join(files))
