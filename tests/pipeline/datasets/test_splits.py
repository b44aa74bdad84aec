from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from onmar.pipeline.common.errors import InputError
from onmar.pipeline.config.settings import DatasetSettings
from onmar.pipeline.datasets.cache import open_prepared
from onmar.pipeline.datasets.cache_writer import write_prepared
from onmar.pipeline.datasets.clips import sources
from onmar.pipeline.datasets.entries import Entry, list_entries
from onmar.pipeline.datasets.label_files import by_label_files
from onmar.pipeline.datasets.labelling import by_folder
from onmar.pipeline.datasets.sampling import draw_sample
from onmar.pipeline.datasets.source import Batch, Source, single
from onmar.pipeline.datasets.splits import draw_folds


def dataset_of(tmp_path, labels, groups=None):
    write_prepared(
        "x", Source(None, lambda: [Batch(np.zeros((len(labels), 1), np.uint8), labels)], groups), tmp_path / "x"
    )
    return open_prepared(tmp_path / "x")


def parts_of(dataset, seed=0, limit=None):
    rng = np.random.default_rng(seed)
    return [rows for fold in draw_folds(dataset, draw_sample(dataset, limit, rng), rng) for rows in fold.rows.values()]


def assert_sound(dataset, groups, seeds, tolerance):
    """`groups` comes from the test's own reading of the files."""
    for seed in range(seeds):
        parts = parts_of(dataset, seed)
        assert sorted(np.concatenate(parts)) == list(range(len(groups)))
        assert not any(set(groups[one]) & set(groups[other]) for one, other in combinations(parts, 2))
        assert all(len(set(dataset.labels[rows])) == len(dataset.class_names) for rows in parts)
        assert [len(rows) / len(groups) for rows in parts] == pytest.approx([0.3, 0.1, 0.1] * 2, abs=tolerance)


def test_folds_are_stratified_disjoint_and_new_for_each_run(tmp_path):
    dataset = dataset_of(tmp_path, single([0] * 100 + [1] * 300))
    assert [np.bincount(dataset.labels[rows]).tolist() for rows in parts_of(dataset, limit=200)] == [
        [15, 45],
        [5, 15],
        [5, 15],
    ] * 2
    assert_sound(dataset, np.arange(400), 2, 0)
    assert not np.array_equal(parts_of(dataset, 0)[0], parts_of(dataset, 1)[0])
    with pytest.raises(InputError, match="with limit = 20 '0' has 5"):
        parts_of(dataset, limit=20)


def test_six_groups_a_class_are_enough(tmp_path):
    groups = np.repeat(np.arange(12), np.random.default_rng(0).integers(2, 9, 12))
    assert_sound(dataset_of(tmp_path, single(groups % 2), list(map(str, groups))), groups, 20, 0.25)


def named(names):
    return sorted(Entry(name, name, None, 1) for name in names)


def test_isics_patients_stay_together_with_melanomas_in_every_part(real_data, tmp_path):
    table = pd.read_csv(real_data / "isic2020" / "ISIC_2020_Training_GroundTruth_v2.csv").sort_values("image_name")
    found = by_label_files(
        named("train/" + table.image_name + ".jpg"), list_entries(real_data / "isic2020"), DatasetSettings()
    )
    dataset = dataset_of(tmp_path, found.labels, found.groups)
    assert np.bincount(dataset.labels).tolist() == [32542, 584]
    assert_sound(dataset, table.patient_id.to_numpy(), 3, 0.01)
    assert [dataset.labels[rows].sum() for rows in parts_of(dataset)] == pytest.approx([175, 58, 58] * 2, abs=6)


def test_ucf101s_groups_stay_together(real_data, tmp_path):
    lists = real_data / "ucf101" / "ucfTrainTestlist"
    names = [
        line.split()[0]
        for name in ("trainlist01", "testlist01")
        for line in (lists / f"{name}.txt").read_text().splitlines()
    ]
    found = by_folder(named(names), DatasetSettings())
    groups = np.array([entry.name[: -len("_c01.avi")] for entry in found.entries])
    assert (len(groups), len(set(groups))) == (13320, 2525)
    assert_sound(dataset_of(tmp_path, found.labels, sources(found)), groups, 2, 0.03)


def test_hmdb51s_sources_stay_together_across_classes(real_data, tmp_path):
    lists = (real_data / "hmdb51" / "testTrainMulti_7030_splits").glob("*_split1.txt")
    names = [
        f"{file.stem.removesuffix('_test_split1')}/{line.split()[0]}"
        for file in lists
        for line in file.read_text().splitlines()
    ]
    found = by_folder(named(names), DatasetSettings())
    groups = np.array(
        [
            Path(entry.name).name.rsplit("_", 7 + label.count("_"))[0]
            for entry, (label,) in zip(found.entries, found.labels, strict=True)
        ]
    )
    assert (len(groups), len(set(groups))) == (6766, 1407)
    assert_sound(dataset_of(tmp_path, found.labels, sources(found)), groups, 2, 0.03)
