"""Random tables, written in every dialect, come back with the same values."""

import csv
import gzip
import io
import random

import arff
import numpy as np
import openpyxl
import pandas as pd
import pytest

from onmar.pipeline.tabular import cells
from onmar.pipeline.tabular.table import table_to_learn, table_to_predict

WORDS = ["oslo", "new york", "o'hara", 'a "b"', "x,y", "p;q", "u|v", "50%", "{z}", "gelé", "c:\\d", "=e", "-", "#f"]


def random_table(rng):
    """The rows, header first, of one or more columns of numbers, then of words, then the class."""
    numeric, textual = rng.randint(1, 3), rng.randint(0, 2)
    rows = [[*(f"n{index}" for index in range(numeric)), *(f"w{index}" for index in range(textual)), "class"]]
    classes = rng.sample(WORDS, rng.randint(2, 4))
    # The first row shows the decimal mark, so that no number is ambiguous.
    rows.append([0.5] * numeric + [WORDS[0]] * textual + [classes[0]])
    for index in range(1, rng.randint(4, 25)):
        numbers = [
            rng.choice([0.0, round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 7), rng.randint(0, 4))])
            for _ in range(numeric)
        ]
        inputs = [*numbers, *(rng.choice(WORDS) for _ in range(textual))]
        rows.append([*(None if rng.random() < 0.15 else value for value in inputs), classes[index % len(classes)]])
    return rows


def write_text(text, path, rng):
    """Gives the path and the encoding."""
    encoding = rng.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"])
    content = text.replace("\n", rng.choice(["\n", "\r\n", "\r"])).encode(encoding)
    if rng.random() < 0.3:
        path, content = path.with_name(f"{path.name}.gz"), gzip.compress(content)
    path.write_bytes(content)
    return path, encoding.removesuffix("-sig")


def as_delimited(rows, folder, rng):
    mark, thousands = rng.choice([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0"), (".", "'")])
    separator = rng.choice(",;\t| ")
    missing = rng.choice(["?", "NA", "NaN"] if separator == " " else ["", "?", "NA", "n/a"])

    def spelled(value):
        if isinstance(value, float):
            return f"{value:,}".removesuffix(".0").translate({ord(","): thousands, ord("."): mark})
        return missing if value is None else value

    text = io.StringIO()
    text.write(rng.choice(["", "A title\n\n", "Exported, by; somebody\n"]))
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerow(rng.choice([str.upper, str.lower])(heading) for heading in rows[0])
    for row in rows[1:]:
        writer.writerows([map(spelled, row), []] if rng.random() < 0.1 else [map(spelled, row)])
    return write_text(text.getvalue(), folder / "table.csv", rng)


def arff_attributes(rows):
    kinds = {"n": "NUMERIC", "w": WORDS, "c": WORDS}
    return [(heading, kinds[heading[0]]) for heading in rows[0]]


def as_arff_by_a_library(rows, folder, rng):
    # liac-arff leaves a name with braces unquoted, which Weka would refuse.
    text = arff.dumps({"relation": "r", "attributes": arff_attributes(rows), "data": rows[1:]})
    return write_text(text.replace("{z}", "'{z}'"), folder / "table.arff", rng)


def as_arff_by_hand(rows, folder, rng):
    def spelled(value):
        if not isinstance(value, str):
            return "?" if value is None else repr(value)
        quote = rng.choice(["'", '"', ""] if value.isalpha() else ["'", '"'])
        return quote + value.replace("\\", "\\\\").replace("'", "\\'").replace('"', '\\"') + quote

    lines = ["@relation r"]
    for name, kind in arff_attributes(rows):
        names = "{" + rng.choice([",", " , ", " "]).join(map(spelled, WORDS)) + "}"
        lines.append(f"@attribute {name} {'real' if kind == 'NUMERIC' else names}")
    lines.append("@data")
    for row in rows[1:]:
        if rng.random() < 0.4:
            pairs = [f"{index} {spelled(value)}" for index, value in enumerate(row) if value not in (0, WORDS[0])]
            line = "{" + ", ".join(pairs) + "}"
        else:
            line = rng.choice([",", ", ", "\t", " "]).join(map(spelled, row))
        lines.append(line + rng.choice(["", ", {1}"]) + rng.choice(["", " % it's a note, {2}", "%"]))
    return write_text("\n".join(lines), folder / "table.arff", rng)


def as_parquet(rows, folder, rng):
    table = pd.DataFrame(rows[1:], columns=rows[0])
    kinds = {name: rng.choice(["category", "string"]) for name in table if not name.startswith("n")}
    table.astype(kinds).to_parquet(folder / "table.parquet", row_group_size=rng.randint(2, 30))
    return folder / "table.parquet", "utf-8"


def as_workbook(rows, folder, rng):
    workbook = openpyxl.Workbook()
    top, left = rng.randint(1, 4), rng.randint(1, 3)
    for line, row in enumerate(rows, top):
        for column, value in enumerate(row, left):
            cell = workbook.active.cell(line, column, value)
            if isinstance(value, str):
                cell.data_type = "s"  # Or =e would be a formula.
    workbook.save(folder / "table.xlsx")
    return folder / "table.xlsx", "utf-8"


@pytest.mark.parametrize(
    ("write", "tables"),
    [(as_delimited, 80), (as_arff_by_a_library, 10), (as_arff_by_hand, 30), (as_parquet, 10), (as_workbook, 10)],
)
def test_a_random_table_comes_back_as_it_was_written(write, tables, tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "VALUES_AT_ONCE", 50)
    for seed in range(tables):
        rng = random.Random(seed)
        rows = random_table(rng)
        path, encoding = write(rows, tmp_path, rng)
        table = table_to_learn(path, "class", encoding=encoding)
        inputs, labels = table.whole()
        found = np.column_stack([inputs.astype(object).where(inputs.notna(), None), labels]).tolist()
        assert [[*inputs, "class"], *found] == rows and table.warnings == [], f"seed {seed}"
        again = table_to_predict(path, table.columns, encoding)
        assert pd.concat(again.inputs()).equals(inputs) and again.warnings == [], f"seed {seed}"
