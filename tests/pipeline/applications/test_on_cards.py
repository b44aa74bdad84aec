"""The applications on imitated GPUs. No test has run on a real one."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import torch

from onmar.pipeline.applications.cnn.genes import TRAINING_GENES
from onmar.pipeline.engine.flattening import flatten, restore

from imitated_cards import imitated_cards
from saved_models import Interrupted, applied, data_of, keeping, run_here
from support import SMALL_VIDEO, problem_of

CUDA = {"device": "cuda"}
RACED = CUDA | {"approach": "baseline", "trials": "raced", "population": 3, "generations": 1}
BY_ITSELF = 'f"cuda:{os.environ[\'ONMAR_WORKER\']}" if torch.cuda.is_available() else "cpu"'
PRETRAINED = {"pretrained": "shufflenet_v2_x1_0", "weights": "random", "input_size": 32}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    return data_of("pictures", tmp_path_factory.mktemp("data"))


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def test_the_imitation_refuses_what_cuda_refuses_and_allows_what_it_allows():
    with imitated_cards(2):
        here, first, second = torch.ones(2), torch.ones(2).cuda(), torch.ones(2, device="cuda:1")
        for mistake in (
            lambda: first + here,
            lambda: first[:1].clone() * second,
            lambda: torch.cat([first.detach(), here]),
            lambda: here[first.long()],
            lambda: torch.tensor(1.0).add_(first.sum()),
            lambda: torch.nn.Linear(2, 1).to("cuda")(here),
            lambda: first.to("cuda:2"),
        ):
            with pytest.raises(RuntimeError, match="device"):
                mistake()
        with pytest.raises(TypeError, match="numpy"):
            np.asarray(first)
        assert (first[here.long()] * torch.tensor(2.0)).device == torch.device("cuda", 0)
        assert (second.cpu() + here).numpy().tolist() == [2, 2] and not here.copy_(second).is_cuda


@pytest.mark.parametrize(
    ("application", "settings"),
    [
        ("cnn", RACED | {"multiply_adds_per_pixel": 500}),
        ("video", RACED | SMALL_VIDEO),
        ("WithHook", CUDA),
        ("WithoutHook", {"device_code": BY_ITSELF}),
        pytest.param("cnn", RACED | {"training": "modern"}, marks=pytest.mark.slow),
        pytest.param("cnn", RACED | PRETRAINED, marks=pytest.mark.slow),
        pytest.param("video", RACED | SMALL_VIDEO | {"finetune": True}, marks=pytest.mark.slow),
    ],
)
def test_a_cell_resumes_on_another_card_and_is_exported_and_applied_with_none(
    tmp_path, onmar, pictures, no_gpu, application, settings
):
    data = data_of("clips", tmp_path) if application == "video" else pictures
    file, out = keeping(tmp_path, application, data, **settings), tmp_path / "out"
    few = sorted(data["path"].glob("*/*"))[::9]
    with imitated_cards(2, worker=0) as cards:
        cell = run_here(file, tmp_path / "undisturbed")
        with pytest.raises(Interrupted):
            run_here(file, out, stop_at=2)
        on_a_card = applied(onmar, tmp_path / "undisturbed", cell, *few, "--probabilities")
    assert cards.used() == {0} and list(out.glob("checkpoints/*/*/*/*.npz"))
    with imitated_cards(2, worker=1) as cards:
        run_here(file, out)
    assert cards.used() == {1}
    for table in ("traces", "predictions"):
        ours, theirs = (pd.read_parquet(each / table) for each in (out, tmp_path / "undisturbed"))
        pd.testing.assert_frame_equal(
            *(each.filter(regex="(?<!seconds)$") for each in (ours, theirs)), check_exact=True
        )

    pd.testing.assert_frame_equal(applied(onmar, out, cell, *few, "--probabilities"), on_a_card, atol=1e-6)
    assert onmar("export", out, cell, "--out", tmp_path / "model")[0] == 0
    for machine in (nullcontext(), imitated_cards(1, worker=0)):
        with machine:
            found = applied(onmar, tmp_path / "model", *few, "--probabilities")
        # The export of a pretrained CNN scales an image with torch, and the cell's features were scaled with Pillow.
        pd.testing.assert_frame_equal(found, on_a_card, atol=0.02 if "pretrained" in settings else 1e-5)
    if application.startswith("With"):  # The others would take a second.
        assert onmar("export", out, cell, "--out", tmp_path / "refitted", "--refit")[0] == 0


def test_a_plugin_that_insists_on_a_gpu_is_told_what_to_change(tmp_path, onmar, pictures):
    with imitated_cards(1):
        cell = run_here(keeping(tmp_path, "WithoutHook", pictures, device_code='"cuda"'), tmp_path / "out")
    with imitated_cards(0):
        status, _, message = onmar("export", tmp_path / "out", cell, "--out", tmp_path / "model")
    assert status == 2 and "asks for a GPU" in message and "self.device" in message


def test_every_optimiser_and_change_of_layers_works_on_a_card_and_updates_its_tensors_together(tmp_path, pictures):
    problem = problem_of(keeping(tmp_path, "cnn", pictures, multiply_adds_per_pixel=1500, **CUDA))
    rng = np.random.default_rng(0)
    with imitated_cards(1) as cards:
        application = problem.application(2)
        state, design = application.start(), application.space.sample(rng)
        for optimiser in np.repeat(TRAINING_GENES["optimiser"], 2):
            cards.calls.clear()
            design = {**application.space.mutate(design, 0.8, rng), "optimiser": str(optimiser)}
            state = application.load(application.save(application.step(state, design, rng)))
            names = [name for card, name in cards.calls if card == 0]
            assert any(name.startswith("_foreach") for name in names), optimiser
            assert not any(name.startswith("_fused") for name in names), optimiser


@pytest.mark.parametrize(("count", "expected"), [(3, ["cuda:0", "cuda:2"]), (2, ["cuda:0"] * 2), (0, ["cpu"] * 2)])
def test_a_state_that_spans_cards_keeps_them_where_they_exist(count, expected):
    with imitated_cards(3):
        saved = flatten([torch.ones(1, device="cuda:0"), torch.ones(1, device="cuda:2")], __name__)
    with imitated_cards(count):
        assert [str(each.device) for each in restore(saved, __name__)] == expected
