import re

import pytest

from onmar.jobs.cli import doctor
from onmar.pipeline.api import card_check

from imitated_cards import imitated_cards
from saved_models import data_of, keeping
from support import experiment, write_toml


@pytest.fixture
def verdicts(onmar, scheduler, tmp_path, monkeypatch):
    """By subject. The libraries' check is slow, and has a test of its own."""
    monkeypatch.setattr(doctor, "_environment", lambda on_a_cluster: "")

    def call(*arguments, **site):
        _, output, _ = onmar(
            "doctor", *arguments, "--site", write_toml(tmp_path / "s.toml", scheduler="memory", **site)
        )
        return {line[6:].partition(":")[0]: line for line in output.splitlines()}

    return call


@pytest.mark.parametrize(
    ("setup", "said"),
    [
        (["if true; then", "  export A=1", "fi", "false || true"], "ok "),
        (["true", "no_such_module load x", "true"], "`no_such_module load x` fails"),
        (["exit 0"], "onmar does not start"),
        (["export PYTHONHOME=/nowhere"], "onmar does not start"),
    ],
)
def test_doctor_runs_the_setup_lines(verdicts, setup, said):
    line = verdicts(setup=setup)["setup"]
    assert said in line and line.startswith("FAIL") == (said != "ok ")


def test_a_drain_is_a_note_and_no_fault(verdicts, scheduler):
    scheduler.drained = True
    assert verdicts()["scheduler"].startswith("note")


@pytest.mark.parametrize(
    ("oldest", "cards", "options", "said"),
    [
        (75, "gpu:a100:4 gpu:tesla_v100-sxm2:2 gpu:p100:1", {"gpus": 1}, "the p100 and v100"),
        (50, "gpu:v100:2", {"gpus": 1}, "ok "),
        (75, "gpu:a100:4 gpu:rtx_p4000:1", {"gpus": 1}, "ok "),
        (75, "", {}, "ask for no GPU"),
    ],
)
def test_doctor_finds_cards_that_torch_cannot_use(
    verdicts, scheduler, tmp_path, monkeypatch, oldest, cards, options, said
):
    monkeypatch.setattr("torch.version.cuda", "13.0")
    monkeypatch.setattr("torch.__config__.show", lambda: f"arch=compute_{oldest},code=sm_{oldest};code=sm_120")
    scheduler.gpu_models = lambda site: cards
    assert said in verdicts(experiment(tmp_path, "cnn", device="cuda"), options=options)["GPU"]


@pytest.mark.parametrize("names", [["cnn"], pytest.param(list(card_check.BUILT_IN), marks=pytest.mark.slow)])
def test_doctor_tries_each_application_on_the_card(verdicts, monkeypatch, names):
    monkeypatch.setattr(card_check, "BUILT_IN", {name: card_check.BUILT_IN[name] for name in names})
    monkeypatch.setattr(card_check, "_CLIPS", 6 if names == ["cnn"] else 30)
    with imitated_cards(1) as cards:
        found = verdicts("--gpu")
    assert [found[f"{name} on the GPU"][:2] for name in names] == ["ok"] * len(names) and cards.used() == {0}
    with imitated_cards(0):
        found = verdicts("--gpu")
    assert "torch finds none" in found["this machine's GPU"] and "cnn on the GPU" not in found


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("", "", r"ok .*resumes exactly"),
        (", device=self.inputs.device)", ")", r"FAIL .*RuntimeError at .*same device"),
        ('design["rate"]', "torch.rand(1).item()", r"note .*not repeatably"),
        ("model(inputs)", "model(inputs * 50 * inputs.is_cuda)", r"FAIL .*predicts otherwise"),
    ],
)
def test_doctor_finds_what_a_plugin_does_wrong_on_a_card(verdicts, monkeypatch, tmp_path, old, new, said):
    monkeypatch.setattr(card_check, "BUILT_IN", {})
    file = keeping(tmp_path, "WithHook", data_of("pictures", tmp_path), device="cuda")
    (tmp_path / "linear.py").write_text((tmp_path / "linear.py").read_text().replace(old, new))
    with imitated_cards(1):
        assert re.match(said, verdicts(file, "--gpu")["plug-in linear on the GPU"])
