from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score

from onmar.pipeline.applications.video.application import dropout
from onmar.pipeline.backbones import extraction as extraction_module
from onmar.pipeline.backbones.extractor import Extractor
from onmar.pipeline.common.errors import InputError
from onmar.pipeline.engine.space import Interval
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.experiment.problem import extraction_of
from onmar.pipeline.storage.preparation import prepare_experiment

from clip_files import class_folders
from support import SMALL_VIDEO, experiment, problem_of

DESIGN = {
    **{"keyframes": "uniform", "segments": 5, "backbone": "shufflenet_v2_x1_0", "consensus": "mean"},
    **{"learning_rate": 0.005, "dropout": 0.5, "gradient_clipping": 10.0},
}


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    weights = {"shufflenet_v2_x1_0": "random", "resnet18": "random"}
    return problem_of(
        experiment(
            tmp_path_factory.mktemp("video"), "video", **SMALL_VIDEO | {"backbones": list(weights), "weights": weights}
        )
    )


def after(video, designs):
    state = video.start()
    for seed, design in enumerate(designs):
        state = video.step(state, design, np.random.default_rng(seed))
    return state


def loss(video, state):
    return video.meta_features(state, "validation", None)["train_loss"]


@pytest.mark.parametrize("gene", DESIGN)
def test_every_option_runs_and_differs_from_every_other(problem, gene):
    video = problem.application(2)
    options = video.space.genes[gene]
    options = [options.low, options.high] if isinstance(options, Interval) else options
    losses = [loss(video, after(video, [DESIGN | {gene: option}] * 2)) for option in options]
    assert all(first != second for first, second in combinations(losses, 2))


def test_each_backbone_keeps_its_head_and_a_state_survives_saving(problem):
    video, other = problem.application(2), DESIGN | {"backbone": "resnet18", "keyframes": "smart"}
    first, second = after(video, [DESIGN]), after(video, [DESIGN, other])
    assert torch.equal(*(state.weights[DESIGN["backbone"]]["weight"] for state in (first, second)))
    fresh = problem.application(2)
    loaded = fresh.load(video.save(second))
    assert fresh.meta_features(loaded, "validation", None) == video.meta_features(second, "validation", None)
    steps = [each.step(state, DESIGN, np.random.default_rng(0)) for each, state in ((video, second), (fresh, loaded))]
    assert loss(video, steps[0]) == loss(fresh, steps[1])


def test_it_learns_and_every_meta_feature_is_defined(problem):
    video = problem.application(2)
    state = after(video, [DESIGN | {"backbone": "resnet18"}] * 12)
    found = video.meta_features(state, "validation", None)
    assert set(found) == set(video.feature_names) and np.isfinite(list(found.values())).all()
    assert found["train_accuracy"] > 0.9 and video.score(state, "test").accuracy > 0.5
    assert np.ptp(video.landscape(state, 8, np.random.default_rng(0))(np.eye(8))) > 0


def test_with_several_labels_the_top_one_counts_if_it_is_among_them(problem):
    targets = np.eye(3, dtype=bool)[problem.dataset.labels]
    targets[:, 0] |= targets[:, 1]
    several = replace(problem, dataset=replace(problem.dataset, targets=targets))
    video, truth = several.application(2), several.folds[2].targets("test")
    score = video.score(state := after(video, [DESIGN] * 5), "test")
    given = state.predictions["test"]
    assert not np.allclose(given.sum(axis=1), 1)
    assert score.accuracy == np.mean([row[best] for row, best in zip(truth, given.argmax(axis=1), strict=True)])
    assert score.average_precision == average_precision_score(truth.ravel(), given.ravel())


def test_fine_tuning_trains_the_backbone_and_lowers_the_loss(tmp_path):
    settings = SMALL_VIDEO | {"backbones": ["resnet18"], "weights": {"resnet18": "random"}, "finetune": True}
    video = problem_of(
        experiment(tmp_path, "video", **settings, top={"datasets": {"synthetic-clips": {"limit": 40}}})
    ).application(2)
    design = DESIGN | {"backbone": "resnet18", "segments": 2, "learning_rate": 0.001, "gradient_clipping": 2.0}
    early, late = after(video, [design]), after(video, [design] * 5)
    assert loss(video, late) < loss(video, early)
    assert not torch.equal(*(state.weights["resnet18"]["network.conv1.weight"] for state in (early, late)))


def test_extraction_resumes_and_lists_a_clip_that_breaks_off(tmp_path, monkeypatch):
    monkeypatch.setattr(extraction_module, "_SHARD_FRAMES", 80)
    own = {"path": class_folders(tmp_path / "clips", each=11)}
    file = experiment(tmp_path, "video", **SMALL_VIDEO | {"datasets": ["own"]}, top={"datasets": {"own": own}})
    manifest = prepare_experiment(load_experiment(str(file)))
    setup, prepared = manifest.setups["video/own"], manifest.prepared["video/own"]
    extraction = extraction_of(setup, prepared)
    with Extractor(extraction) as extractor:
        extractor.run(1)
        assert extraction.due() == [0, 2]
        with pytest.raises(InputError, match="not been extracted"):
            extraction.attached(setup.data)
        spoiled = sorted(tmp_path.glob("clips/green/*"))[0]
        spoiled.write_bytes(bytes(spoiled.stat().st_size))
        for shard in extraction.due():
            extractor.run(shard)
        direct = extractor.extract(np.array([20]), list(prepared.weights))[DESIGN["backbone"]]
    with pytest.raises(InputError, match=r"green #0.*damaged(.|\n)*skip_bad"):
        extraction.attached(setup.data)
    dataset = extraction.attached(setup.data.model_copy(update={"skip_bad": True}))
    assert dataset.undecodable.tolist() == [0]
    assert dataset.extracted[DESIGN["backbone"]][20] == pytest.approx(direct, rel=0.01, abs=0.01)


def test_clustering_can_use_a_backbones_embeddings(tmp_path):
    settings = {key: SMALL_VIDEO[key] for key in ("backbones", "weights", "input_size")}
    clustering = problem_of(experiment(tmp_path, **settings, top={"datasets": {"digits": {"limit": 300}}})).application(
        2
    )
    design = clustering.space.sample(np.random.default_rng(0)) | {"initialisation": "k-means++", "step": "addition"}
    states = [after(clustering, [design | {"features": name}]) for name in clustering.space.genes["features"][-2:]]
    assert states[1].design["features"] == "shufflenet_v2_x1_0" and not np.array_equal(
        *(each.membership for each in states)
    )


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropped = dropout(torch.ones(7, 9, 1001), 0.6, np.random.default_rng(0))
    assert dropped.unique().tolist() == [0, 2.5]
    assert (dropped == 0).float().mean().item() == pytest.approx(0.6, abs=0.01)
