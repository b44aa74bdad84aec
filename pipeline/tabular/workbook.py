"""Excel and OpenDocument workbooks. A row's number in its sheet stands for its line."""

from typing import BinaryIO

from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum, load_workbook

from ..common.errors import InputError
from ..common.formatting import some
from .cells import StoredNumber
from .header import HEADER_WITHIN, Lacking, Rows, check_header, choose_header, column_name, data_rows


def read_workbook(file: BinaryIO, source: str, lacking: Lacking, warnings: list[str]) -> tuple[list[str], Rows]:
    """The header and rows of the first visible sheet that has the columns needed."""
    try:
        workbook = load_workbook(file)
        sheets = {
            sheet.name: workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }
    except CalamineError as error:
        raise InputError(f"{source}: this workbook is damaged, has a password, or is no workbook ({error})") from None

    candidates = {
        (name, start): [column_name(_text(cell)) for cell in row]
        for name, rows in sheets.items()
        for start, row in enumerate(rows[:HEADER_WITHIN])
    }
    chosen, start = list(candidates)[choose_header(source, list(candidates.values()), lacking)]
    header = candidates[chosen, start]
    check_header(source, header, lacking)
    others = {name for (name, _), names in candidates.items() if name != chosen and not lacking(names)}
    if others:
        warnings.append(
            f"{source}: only the sheet {chosen!r} is read, although the same columns are in "
            f"{some([repr(name) for name in sorted(others)])}."
        )
    below = enumerate(sheets[chosen][start + 1 :], start=start + 2)
    return header, data_rows(header, ((line, [_text(cell) for cell in row]) for line, row in below))


def _text(cell: object) -> str:
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return StoredNumber(repr(cell).removesuffix(".0"))
    return str(cell).strip()
