import pandas as pd
import pytest

from onmar.pipeline import InputError
from onmar.pipeline.config import tomlfile
from onmar.pipeline.config.settings import DatasetSettings
from onmar.pipeline.datasets.locate import prepare
from onmar.pipeline.datasets.tables import schema_of
from onmar.pipeline.tabular.schema import NumberColumn, TextColumn

TABLE = pd.DataFrame({"level": [row / 4 for row in range(60)], "town": ["Oslo", "Pune"] * 30, "kind": list("abc") * 20})


def prepared(path, **keys):
    return prepare("own", DatasetSettings(path=str(path), label_column="kind", **keys), "tables")


def test_every_format_gives_the_fingerprint_that_the_first_release_gave(tmp_path):
    TABLE.to_csv(tmp_path / "a.csv", index=False)
    TABLE.to_csv(tmp_path / "b.csv.gz", index=False, sep=";", decimal=",")
    TABLE.to_excel(tmp_path / "c.xlsx", index=False)
    # The folder holds one plain table, and the others do not count beside it.
    found = [prepared(tmp_path / name) for name in ("a.csv", "b.csv.gz", "c.xlsx", "")]
    assert {dataset.fingerprint[:16] for dataset in found} == {"30d3cb04dbb3dee8"}
    assert schema_of(found[1]) == {"level": NumberColumn(","), "town": TextColumn(categories=("oslo", "pune"))}


def test_the_default_encoding_is_not_stored_and_a_wrong_one_is_refused():
    assert DatasetSettings(encoding="UTF8").model_dump() == DatasetSettings().model_dump()
    assert "encoding" not in DatasetSettings().model_dump()
    assert DatasetSettings(encoding="Windows-1252").model_dump()["encoding"] == "cp1252"
    for name in ("klingon", "base64", ""):
        with pytest.raises(InputError, match=f"encoding: '{name}' is not a text encoding"):
            tomlfile.validate(DatasetSettings, {"encoding": name}, "file")


def test_rare_classes_are_named(tmp_path):
    TABLE.assign(kind=["a"] * 24 + ["b"] * 24 + ["few"] * 11 + ["one"]).to_csv(tmp_path / "a.csv", index=False)
    unscored, barely = prepared(tmp_path, skip_bad=True).warnings
    assert "too rare to be scored" in unscored and "'one' (1 row, on line 61)." in unscored
    assert "on one or two rows: 'few' (11 rows)." in barely


def test_a_refusal_of_small_classes_says_that_the_target_is_a_quantity(tmp_path, capsys):
    TABLE.assign(kind=range(20, 80)).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match="too small"):
        prepared(tmp_path)
    assert "kind looks like a quantity" in capsys.readouterr().err
