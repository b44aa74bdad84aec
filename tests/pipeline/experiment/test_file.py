import json

import pytest

from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.experiment.grid import Setup

from support import ROOT, experiment


def test_the_paper_plans_its_grid(onmar):
    status, output, _ = onmar("plan", "paper", "--json")
    plan = json.loads(output)
    assert (status, plan["cells"], len(plan["pairs"])) == (0, 3570, 17)


@pytest.mark.parametrize("file", sorted(ROOT.glob("experiments/*.toml")), ids=lambda file: file.stem)
def test_every_shipped_experiment_survives_the_manifest(file):
    for pair, setup in load_experiment(file.stem).setups.items():
        record = json.loads(json.dumps(setup.as_record()))
        assert Setup.from_record(pair, record).as_record() == record


def test_the_experiment_for_an_allocation_has_the_papers_pairs_and_approaches():
    paper, capped = load_experiment("paper"), load_experiment("paper-5000")
    assert list(capped.setups) == list(paper.setups) and set(paper.approaches) < set(capped.approaches)
    assert (capped.core_hours, capped.stop_when_decided) == (5000, True)


def test_the_most_specific_threshold_wins(tmp_path):
    top = {"theta_p": 0.5, "datasets": {"mnist": {"theta_p": 0.7}}}
    file = experiment(tmp_path, datasets=["digits", "mnist"], theta_p_relative=0.9, top=top)
    digits, mnist = (setup.settings for setup in load_experiment(str(file)).setups.values())
    assert (digits.theta_p_relative, mnist.theta_p_relative, mnist.theta_p) == (0.9, None, 0.7)


def test_a_file_from_windows_in_other_letter_case_reads_the_same(tmp_path):
    text = 'approaches = ["OnMAR-XGB"]\r\n\r\n[applications.Clustering]\r\ndatasets = ["Fashion-MNIST "]\r\n'
    (tmp_path / "a.toml").write_bytes(text.encode("utf-8-sig"))
    assert str(load_experiment(str(tmp_path / "a.toml")).cells()[0]) == "clustering/fashion-mnist/onmar-xgb/run-000"


def test_a_path_is_relative_to_the_file(tmp_path):
    file = experiment(tmp_path, datasets=["birds"], top={"datasets": {"birds": {"path": "photos"}}})
    assert load_experiment(str(file)).setups["clustering/birds"].data.path == str(tmp_path / "photos")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"timestep": 3}, "did you mean 'timesteps'"),
        ({"datasets": ["fashion"]}, "did you mean 'fashion-mnist'"),
        ({"datasets": ["digits", "Digits"]}, "listed twice"),
        ({"datasets": ["ucf101"]}, "needs images"),
        ({"approaches": ["onmar-xgboost"]}, "did you mean 'onmar-xgb'"),
        ({"runs": 10**9}, "runs: should be less than or equal to 10000"),
        ({"runs": "3"}, "runs: should be a valid integer"),
        ({"theta_p": 85}, "theta_p = 85 is in the units of accuracy"),
        ({"theta_p": 0.5, "theta_p_relative": 0.9}, "not both"),
        ({"theta_t": 7}, "lies beyond timesteps"),
        ({"datasets": ["a b"], "top": {"datasets": {"a b": {"path": "x"}}}}, "a name starts with"),
        ({"top": {"datasets": {"birds": {"limit": 100}}}}, "needs a path"),
    ],
)
def test_a_bad_file_gets_one_message_with_its_cause(onmar, tmp_path, keys, cause):
    file = experiment(tmp_path, **keys)
    status, _, message = onmar("plan", file)
    assert status == 2
    assert cause in message and str(file) in message and "Traceback" not in message
