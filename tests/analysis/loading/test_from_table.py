import pandas as pd
import pytest

from onmar.analysis.loading.from_table import study_of_table
from onmar.analysis.page.cautions import cautions, crowding
from onmar.pipeline.common.errors import InputError

CLEAN = """application,dataset,approach,run,test_accuracy,seconds
cnn,fashion-mnist,baseline,0,0.855,1234.5
cnn,fashion-mnist,baseline,1,0.9,2000
cnn,fashion-mnist,onmar-xgb,0,0.8,1.125
cnn,fashion-mnist,onmar-xgb,1,1,7
"""
SPREADSHEET = """\ufeffsep=;
My results;;
;;;
Run;Application;DATASET;Approach;Test Accuracy;Seconds;\r
1,0;CNN;Fashion MNIST;OnMAR XGB;100%;7;\r
;;;;;;\r
0; cnn ;fashion-mnist;Baseline;85,5 %;1.234,5;\r
1;cnn;FASHION-MNIST;baseline;0,9;2.000;\r
0;cnn;fashion-mnist;onmar-xgb;8,0E-01;"1,125";\r
"""


def study(tmp_path, text):
    (tmp_path / "table.csv").write_text(text, newline="")
    return study_of_table(tmp_path / "table.csv")


def test_a_spreadsheets_file_and_parquet_read_as_the_clean_one(tmp_path):
    clean = study(tmp_path, CLEAN).results
    pd.read_csv(tmp_path / "table.csv").to_parquet(tmp_path / "table.parquet")
    assert clean.seconds.tolist() == [1234.5, 2000, 1.125, 7]
    for other in (
        study_of_table(tmp_path / "table.parquet"),
        study(tmp_path, SPREADSHEET),
        study(tmp_path, CLEAN.replace(",", "\t")),
    ):
        pd.testing.assert_frame_equal(other.results, clean)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("baseline,1", "Baseline,0", "duplicate cells: lines 2 and 3"),
        ("0.855", "85.5", "line 2: test_accuracy is '85.5'; write it between 0 and 1"),
        ("0.855", "0,855", "line 2: 7 values under 6 headings"),
        ("0.855", "high", "not a number"),
        ("baseline,1", "baseline,second", "line 3: run is 'second'"),
        ("seconds\n", "seconds\n,,,,,days\n", "the unit of seconds is 'days'"),
        ("seconds\n", "seconds\n,,,,%,s\n", "the unit of test_accuracy is %, but no value is above 1"),
        ("onmar-xgb,0", '"onmar-xgb,0', "line 4: a quote"),
        ("cnn,fashion-mnist,baseline,1", ",fashion-mnist,baseline,1", "line 3: the application is empty"),
        ("test_accuracy", "acc", "test_accuracy"),
        ("seconds", "Run", "stands twice"),
    ],
)
def test_a_bad_table_is_refused_with_line_and_cause(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        study(tmp_path, CLEAN.replace(old, new))


def test_parquet_may_hold_an_index_durations_and_columns_of_any_kind(tmp_path):
    clean = study(tmp_path, CLEAN.replace("xgb,0", "xgb,2").replace("xgb,1", "xgb,3")).results
    table = pd.read_csv(tmp_path / "table.csv").drop(columns="run").rename_axis("run")
    extras = {"curve": [[0.1, 0.2]] * 4, "design": [{"rate": 1}] * 4, "model": b"\xff", "day": pd.Timestamp(0)}
    table.assign(seconds=pd.to_timedelta(table.seconds, "s"), **extras).to_parquet(tmp_path / "table.parquet")
    pd.testing.assert_frame_equal(study_of_table(tmp_path / "table.parquet").results, clean)


@pytest.mark.parametrize(
    ("typed", "scores"),
    [
        (["1.250e-03", "2.500E+01"], [0.00125, 25]),
        (["1.250", "0,5"], [1250, 0.5]),
        (["1,250", "1,234,567"], [1250, 1234567]),
        (["0.5", "0,25", "+3", "\u22121"], [0.5, 0.25, 3, -1]),
        (["1,250%", "12'345,5"], [0.0125, 12345.5]),
    ],
)
def test_the_scores_settle_their_own_decimal_mark(tmp_path, typed, scores):
    rows = "".join(f"a;b;c;{run};gain;true;{text}\n" for run, text in enumerate(typed))
    found = study(tmp_path, f"application;dataset;approach;run;metric;higher_is_better;test_score\n{rows}")
    assert found.results.test_score.tolist() == scores


def test_a_workbook_a_gzipped_file_and_another_encoding_read_as_the_clean_one(tmp_path):
    clean = study(tmp_path, CLEAN).results
    table = pd.read_csv(tmp_path / "table.csv")
    table.to_csv(tmp_path / "table.csv.gz", encoding="utf-16")
    # The seconds are stored as numbers, so 1.125 has no thousands whatever mark the typed accuracies have.
    table.assign(test_accuracy=["85,5%", "90%", "80%", "100%"]).to_excel(tmp_path / "table.xlsx", startrow=2)
    for other in (study_of_table(tmp_path / "table.csv.gz", "utf-16"), study_of_table(tmp_path / "table.xlsx")):
        pd.testing.assert_frame_equal(other.results, clean)
        assert other.name == "table"


@pytest.mark.parametrize("units", [",,,-,-,-", "name,name,name,#,fraction,[s]", "-,-,-,1,1,s"])
@pytest.mark.parametrize(
    "totals",
    [
        "Total,,,2,3.555,3242.625",
        ",,,,3.555,3242.625",
        "cnn,fashion-mnist,baseline,Mean,0.9,1\n,,Average,,0.8,1\nSource: us",
    ],
)
def test_units_and_totals_are_not_results(tmp_path, units, totals):
    found = study(tmp_path, CLEAN.replace("seconds\n", f"seconds\n{units}\n") + totals)
    pd.testing.assert_frame_equal(found.results, study(tmp_path, CLEAN).results)
    assert "left out: line 7" in found.gaps[-1]
    assert ("read as a row of units" in found.gaps[0]) == units.startswith("name")


@pytest.mark.parametrize("header", ["test_accuracy,seconds\n,,,,%,min", "Test accuracy (%),Seconds [min]"])
def test_units_are_applied(tmp_path, header):
    found = study(tmp_path, f"application,dataset,approach,run,{header}\na,b,c,0,85.5,2\na,b,c,1,0.5,0.5\n")
    assert found.results.test_accuracy.tolist() == [0.855, 0.005] and found.results.seconds.tolist() == [120, 30]


def test_an_approach_or_dataset_may_be_named_as_a_total_is(tmp_path):
    found = study(tmp_path, CLEAN.replace("onmar-xgb", "mean").replace("fashion-mnist", "Total"))
    assert len(found.results) == 4 and found.gaps == []


def test_typed_names_merge_with_a_warning_and_declared_ones_stay_apart(tmp_path):
    typed = study(
        tmp_path, CLEAN.replace("baseline", "GA").replace("onmar-xgb,0", "ga,2").replace("onmar-xgb,1", "ga,3")
    )
    assert typed.approaches == ["GA"] and "'GA' and 'ga'" in typed.gaps[0]
    pd.read_csv(tmp_path / "table.csv").astype({"approach": "category"}).to_parquet(tmp_path / "table.parquet")
    assert sorted(study_of_table(tmp_path / "table.parquet").approaches) == ["GA", "ga"]


def test_accents_encoded_two_ways_are_one_name(tmp_path):
    text = CLEAN.replace("fashion-mnist", "V\u00f6gel", 1).replace("fashion-mnist", "vo\u0308gel")
    assert set(study(tmp_path, text).results.dataset) == {"V\u00f6gel"}


def test_a_blank_score_is_left_out_with_a_warning(tmp_path):
    warnings = " ".join(cautions(study(tmp_path, CLEAN.replace("0.855", "n/a"))))
    assert "line 2" in warnings and "baseline (1 of 2)" in warnings


@pytest.mark.parametrize(
    ("columns", "warning"),
    [
        ({"select_on": "test"}, "selected on the test data"),
        ({"random_weights": True}, "random weights"),
        ({"majority_accuracy": 0.89}, "constant prediction: cnn/fashion-mnist/baseline."),
        ({"gate_asked": [0, 0, 5, 5], "gate_reused": 0}, "never reused"),
        ({"gate_asked": [0, 0, 5, 5], "gate_reused": [0, 0, 5, 5]}, "always reused"),
        ({"cpu_model": ["A", "A", "A", "A + B"]}, "different CPU models"),
        ({"code": ["1", "1", "2", "2"]}, "different versions of the code"),
    ],
)
def test_warnings(tmp_path, columns, warning):
    assert warning not in " ".join(cautions(study(tmp_path, CLEAN)))
    assert warning in " ".join(
        cautions(study(tmp_path, pd.read_csv(tmp_path / "table.csv").assign(**columns).to_csv(index=False)))
    )


def test_runtimes_far_above_cpu_times_are_pointed_out(tmp_path):
    assert not crowding(study(tmp_path, CLEAN))
    crowded = pd.read_csv(tmp_path / "table.csv").assign(cpu_seconds=1)
    assert "crowded machine" in crowding(study(tmp_path, crowded.to_csv(index=False)))
