"""Writes DIR/report: one page that needs nothing else, and each of its tables and figures as files."""

import base64
from collections.abc import Iterable, Sequence
from pathlib import Path

import jinja2

from ...pipeline.common import atomic
from ...pipeline.common.formatting import count
from ..figures.looks import looks_for
from ..figures.style import fonts_for, styled
from ..loading.study import PAIR, Study
from ..statistics.comparisons import overall, pairwise
from ..statistics.paper_claims import findings
from ..statistics.scales import Scale
from .answers import Answer, answers
from .cautions import cautions
from .claims import claim_details, claims_table
from .contents import sections
from .latex import as_latex, as_latex_column, paragraph_as_latex
from .methods import methods
from .pictures import picture_files
from .tables import Table, as_csv, as_markdown, markdown_text

_MOST_ROWS = 2000  # Of a table in the page, in Markdown or in LaTeX.
_INDEX = ".written"  # The files of the last report. Only those are ever removed.


def write_report(study: Study, folder: Path) -> Path:
    tests = pairwise(study)
    verdicts = answers(study)
    contents = sections(study, verdicts, tests)
    claims = findings(study)
    warnings = cautions(study)
    paragraph = methods(study, verdicts)

    tables = {table.name: table for section in contents for table in section.tables}
    if not len(tests):  # Scripts may rely on these two files.
        tables |= {"pairwise": Table("pairwise", "", "", tests), "overall": Table("overall", "", "", overall(study))}
    if claims:
        tables["claims"] = claims_table(claims)
    files = _table_files(tables.values())
    files["methods.md"] = f"{markdown_text(paragraph)}\n".encode()
    files["methods.tex"] = paragraph_as_latex(paragraph).encode()

    families, lacking = fonts_for(study.results[[*PAIR, "approach"]].drop_duplicates().to_numpy().ravel())
    if lacking:
        warnings.append(
            f"No installed font has the letters {''.join(sorted(lacking))}, so figures show boxes for them."
        )
    looks = looks_for(study.approaches)
    with styled(families):
        files |= picture_files([picture for section in contents for picture in section.pictures], looks)

    tested = {finding.claim for finding in claims if finding.was_tested}
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True)
    page = pages.get_template("report.html").render(
        study=study,
        extent=_extent(study, verdicts),
        answers=verdicts,
        warnings=warnings,
        claims=[finding for finding in claims if finding.claim in tested],
        claim_details=claim_details,
        methods=paragraph,
        sections=[section for section in contents if section.pictures or section.tables],
        is_readable=_is_readable,
        written=files.keys(),
        png=lambda picture: base64.b64encode(files[f"figures/{picture.name}.png"]).decode(),
    )
    _publish(files | {"index.html": page.encode()}, folder)
    return folder / "index.html"


def _extent(study: Study, verdicts: Sequence[Answer]) -> str:
    approaches = len(study.approaches)
    text = f"{count(len(study.results), 'run')} of {approaches} {'approach' if approaches == 1 else 'approaches'}."
    if any(each.standing and each.standing.scores.scale is Scale.POINTS for each in verdicts):
        text += " A point is 0.01 of a score."
    return text


def _is_readable(table: Table) -> bool:
    return 0 < len(table.frame) <= _MOST_ROWS and table.name != "results"


def _table_files(tables: Iterable[Table]) -> dict[str, bytes]:
    files = {}
    for table in tables:
        files[f"tables/{table.name}.csv"] = as_csv(table).encode()
        if _is_readable(table):
            files[f"tables/{table.name}.md"] = as_markdown(table).encode()
            files[f"tables/{table.name}.tex"] = as_latex(table).encode()
            if narrow := as_latex_column(table):
                files[f"tables/{table.name}.column.tex"] = narrow.encode()
    return files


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
