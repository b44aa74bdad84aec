import pandas as pd
import pytest
from PIL import Image

from onmar.pipeline import InputError
from onmar.pipeline.config.settings import DatasetSettings
from onmar.pipeline.datasets.locate import prepare


@pytest.fixture
def labels(tmp_path):
    """Of 30 images, in three classes of which two differ only in letter case."""
    for index in range(30):
        Image.new("L", (4, 4), index).save(tmp_path / f"{index}.png")
    return pd.DataFrame({"file": range(30), "label": ["Aa", "aa", "gelé"] * 10})


def prepared(folder, **keys):
    return prepare("own", DatasetSettings(path=str(folder), **keys))


def test_labels_that_differ_in_case_merge_with_a_warning_unless_they_are_listed_as_text(labels, tmp_path):
    labels.to_csv(tmp_path / "labels.csv")
    merged, apart = prepared(tmp_path), prepared(tmp_path, text_columns=["Label"])
    assert merged.class_names == ("Aa", "gelé") and "'Aa' and 'aa'" in merged.warnings[0]
    assert apart.class_names == ("Aa", "aa", "gelé") and not apart.warnings


def test_a_label_file_may_have_another_encoding_or_be_a_workbook_or_gzipped(labels, tmp_path):
    labels.to_csv(tmp_path / "labels.csv", encoding="cp1252")
    with pytest.raises(InputError, match=r'not UTF-8 text.*encoding = "cp1252"'):
        prepared(tmp_path)
    expected = prepared(tmp_path, encoding="Windows-1252")
    labels.to_excel(tmp_path / "labels.xlsx")
    labels.to_csv(tmp_path / "labels.csv.gz")
    for name in ("labels.xlsx", "labels.csv.gz"):
        found = prepared(tmp_path, labels=str(tmp_path / name))
        assert (found.fingerprint, found.class_names) == (expected.fingerprint, ("Aa", "gelé"))
