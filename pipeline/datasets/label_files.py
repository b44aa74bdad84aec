"""Labels from CSV or Excel files that name each image or clip."""

import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..common.errors import InputError
from ..common.formatting import name_key, some
from ..config.settings import DatasetSettings, Part
from ..tabular.categories import spelling_warnings
from ..tabular.header import NoHeader, column_name
from ..tabular.sheet import Sheet, read_sheet
from .entries import MAX_FILES, Entry
from .labelling import Labelled
from .parts import SPLIT_COLUMN, part_in_column

_IMAGE_COLUMNS = ("path", "file_path", "filepath", "image_path", "filename", "file_name", "file", "image",
                  "image_name", "image_id", "isic_id", "img", "id", "name")  # fmt: skip
_LABEL_COLUMNS = ("label", "labels", "class", "class_name", "target", "category", "species")
_GROUP_COLUMNS = ("patient_id", "patient", "group", "group_id")


@dataclass(frozen=True)
class _Row:
    where: str
    image: str
    label: str
    group: str  # Empty if it has none.
    part: Part | None  # For a given split, if the file has a column for it.


@dataclass(frozen=True)
class _LabelFile:
    source: str
    label_column: str
    rows: list[_Row]
    warnings: list[str]


class _Index:
    """Finds images by name, with or without their extension and their folders."""

    def __init__(self, images: Sequence[Entry]) -> None:
        self._by_name = defaultdict(list)
        for image in images:
            for key in {name_key(image.path.name), name_key(image.path.stem)}:
                self._by_name[key].append(image)

    def named(self, name: str) -> list[Entry]:
        """Of several, those whose folders agree with the most that the name gives, and then with its letter case."""
        path = name.replace("\\", "/")
        *folders, last = name_key(path).split("/")
        matches = self._by_name.get(last, [])
        for depth in range(1, len(folders) + 1):
            closer = [image for image in matches if _folders(image)[-depth:] == folders[-depth:]]
            matches = closer or matches
        if len(matches) > 1 and len({name_key(image.name) for image in matches}) == 1:
            exact = [image for image in matches if _ends_with(image, path)]
            matches = exact or matches
        return matches


def _folders(image: Entry) -> list[str]:
    return name_key(image.name).split("/")[:-1]


def _ends_with(image: Entry, path: str) -> bool:
    return any(f"/{own}".endswith(f"/{path}") for own in (image.path, image.path.with_suffix("")))


def by_label_files(images: Sequence[Entry], others: Sequence[Entry], settings: DatasetSettings) -> Labelled | None:
    """None if there is no label file. Images that no row names are left out, as unlabelled test sets must be."""
    sheets = _sheets(others, settings)
    if not sheets:
        return None
    index = _Index(images)
    files = [_label_file(source, sheet, settings) for source, sheet in sheets.items()]
    if settings.labels is None:  # A table that names no image is of something else, such as the classes.
        files = [file for file in files if any(index.named(row.image) for row in file.rows)]
    if not files:
        return None
    if settings.split == "ordered" and len(files) > 1:
        sources = some([file.source for file in files])
        raise InputError(f'split = "ordered" follows the rows of one label file, and there are {sources}. Join them')
    rows = [row for file in files for row in file.rows]
    keep_case = any(file.label_column in map(column_name, settings.text_columns) for file in files)
    found, problems = _match(rows, index, keep_case)

    labels = {row.label for row in found.values()}
    classes = _class_names(labels, keep_case)
    warnings = [warning for file in files for warning in file.warnings]
    column = files[0].label_column
    cure = None if keep_case else f'set text_columns = ["{column}"]'
    warnings += spelling_warnings(some([file.source for file in files]), column, labels, cure)

    entries = list(found) if settings.split == "ordered" else sorted(found)
    groups = None
    if any(row.group for row in rows):
        groups = [name_key(found[entry].group) or f"/{entry.name}" for entry in entries]
    parts = {entry: row.part for entry, row in found.items() if row.part}
    return Labelled(entries, [(classes[found[entry].label],) for entry in entries], groups, problems, warnings, parts)


def _match(rows: Iterable[_Row], index: _Index, keep_case: bool) -> tuple[dict[Entry, _Row], list[str]]:
    """Each image's row, and what is wrong with the rows that cannot be used."""
    found: dict[Entry, _Row] = {}
    problems = []
    for row in rows:
        matches = index.named(row.image)
        if len(matches) != 1:
            problems.append(f"{row.where}: {row.image!r} names {some(matches, 2) or 'no image'}")
        elif not row.label:
            problems.append(f"{row.where}: {row.image!r} has no label")
        else:
            before = found.get(matches[0], row)
            if _label_key(before.label, keep_case) != _label_key(row.label, keep_case):
                raise InputError(
                    f"{row.image!r} is {before.label!r} in {before.where}, and {row.label!r} in {row.where}"
                )
            if before.part and row.part and before.part != row.part:
                raise InputError(f"{row.image!r} is for {before.part} in {before.where}, and {row.part} in {row.where}")
            found[matches[0]] = replace(row, group=row.group or before.group, part=row.part or before.part)
    return found, problems


def _label_key(label: str, keep_case: bool) -> str:
    return unicodedata.normalize("NFC", label) if keep_case else name_key(label)


def _class_names(labels: Collection[str], keep_case: bool) -> dict[str, str]:
    """By label. A class that is spelled in several ways gets the spelling that comes first in the alphabet."""
    first: dict[str, str] = {}
    return {label: first.setdefault(_label_key(label, keep_case), label) for label in sorted(labels)}


def _candidates(given: str | None, usual: Sequence[str]) -> Sequence[str]:
    return [column_name(given)] if given else usual


def _sheets(others: Sequence[Entry], settings: DatasetSettings) -> dict[str, Sheet]:
    """Only CSV files are looked for. A workbook or a gzipped file must be named with `labels`."""
    needed = {
        "image_column": _candidates(settings.image_column, _IMAGE_COLUMNS),
        "label_column": _candidates(settings.label_column, _LABEL_COLUMNS),
    }
    if settings.group_column:
        needed["group_column"] = [column_name(settings.group_column)]

    def lacking(header: Collection[str]) -> list[str]:
        return [f"{' or '.join(names)} ({key})" for key, names in needed.items() if set(names).isdisjoint(header)]

    if settings.labels is not None:
        if not Path(settings.labels).is_file():
            raise InputError(f"labels: {settings.labels} is not a file")
        with Path(settings.labels).open("rb") as file:
            return {settings.labels: read_sheet(file, settings.labels, lacking, settings.encoding, MAX_FILES)}
    sheets, complaints = {}, []
    for entry in others:
        # Kaggle's sample submission looks like a label file, and calls every image benign.
        if entry.suffix in (".csv", ".tsv") and "submission" not in entry.path.name.lower():
            try:
                content = io.BytesIO(entry.read())
                sheets[str(entry)] = read_sheet(content, str(entry), lacking, settings.encoding, MAX_FILES)
            except NoHeader as error:
                complaints.append(str(error))
    if not sheets and (settings.image_column or settings.label_column or settings.group_column):
        raise InputError("\n".join(complaints) or "a column is named, but there is no CSV file; name one with `labels`")
    return sheets


def _label_file(source: str, sheet: Sheet, settings: DatasetSettings) -> _LabelFile:
    def present(given: str | None, usual: Sequence[str]) -> list[str]:
        return [name for name in _candidates(given, usual) if name in sheet.columns]

    label_columns = present(settings.label_column, _LABEL_COLUMNS)
    if len(label_columns) > 1:
        raise InputError(f"{source}: the label could be {' or '.join(label_columns)}; set label_column")
    images = sheet.columns[present(settings.image_column, _IMAGE_COLUMNS)[0]]
    labels = [re.sub(r"^(\d+)[.,]0+$", r"\1", label) for label in sheet.columns[label_columns[0]]]
    group_columns = present(settings.group_column, _GROUP_COLUMNS)
    groups = sheet.columns[group_columns[0]] if group_columns else [""] * len(sheet.lines)
    parts = sheet.columns.get(SPLIT_COLUMN) if settings.split == "given" else None
    rows = []
    for index, line in enumerate(sheet.lines):
        where = f"{source}, line {line}"
        part = part_in_column(parts[index], where) if parts and labels[index] else None
        rows.append(_Row(where, images[index], labels[index], groups[index], part))
    return _LabelFile(source, label_columns[0], rows, sheet.warnings)
