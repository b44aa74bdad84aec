from functools import partial

import pytest

from onmar.pipeline.api.checks import breach_in, check_application

from plugins import counter
from support import ROOT, SMALL_VIDEO, experiment, problem_of

SGD = (ROOT / "examples/sgd.py").read_text()


def with_source(folder, source):
    (folder / "mine.py").write_text(source)
    return experiment(folder, "mine", top={"plugins": {"applications": {"mine": "mine.py:Sgd"}}})


@pytest.mark.parametrize("name", ["clustering", "cnn", "video", "templates"])
def test_the_built_in_applications_keep_the_contract(name, tmp_path):
    settings = {"video": SMALL_VIDEO, "cnn": {"trial_batches": 2, "batch_size": 256}}.get(name, {})
    assert breach_in(partial(check_application, problem_of(experiment(tmp_path, name, **settings)))) is None


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ('state["weights"].copy()', 'state["weights"]', "step changes its input"),
        ("random_state=seed", "random_state=None", "unseeded randomness: step"),
        ("return dict(arrays)", 'return dict(arrays) | {"bias": 0 * arrays["bias"]}', "does not survive saving"),
        (
            "return state\n",
            'return {"weights": state["weights"].round(2), "bias": state["bias"]}\n',
            "does not survive saving",
        ),
        ("return state\n", 'return state | {"model": self.model(state)}\n', "holds Python objects"),
        (
            'return {"weight_norm":',
            'return {f"w{at}": 1 for at in np.flatnonzero(state["bias"])} | {"weight_norm":',
            "change length",
        ),
        ('np.mean(state["weights"] == 0)', "np.random.rand()", "unseeded randomness: meta_features"),
        ("        seed = int(", '        self.fold.labels("test")\n        seed = int(', "step reads the test part"),
        *(
            ("    def start(", f"    def state_facts(self, state):\n        return {facts}\n\n    def start(", said)
            for facts, said in [
                ('{"a": self.fold.labels("test").mean()}', "state_facts reads the test part"),
                ('{"a": np.random.rand()}', "state_facts gives different answers"),
                ('{"a": "many"}', "dictionary of single numbers"),
            ]
        ),
        ('["l2", "l1"]', '[("l2",), "l1"]', "does not survive saving as JSON"),
        (".predict(self.inputs[part])", ".decision_function(self.inputs[part])", "predict gave float64"),
        ('design["loss"]', 'design["los"]', "step raises KeyError at"),
    ],
)
def test_check_names_what_an_application_breaks(right, wrong, said, onmar, tmp_path):
    assert SGD.count(right) == 1
    status, output, _ = onmar("check", with_source(tmp_path, SGD.replace(right, wrong)))
    assert status == 1 and said in output


@pytest.mark.parametrize(
    ("leak", "said"),
    [
        ('self.prior = np.mean(fold.labels("test") * np.arange(len(fold.labels("test"))))', "other test labels"),
        ('self.prior = fold.dataset.labels[fold.rows["test"][0]]', "other test labels"),
        ('self.prior = self.inputs["test"].std()', "other test inputs"),
    ],
)
def test_check_finds_a_test_part_that_was_read_once_and_kept(leak, said, onmar, tmp_path):
    source = SGD.replace("\n    def start(", f"        {leak}\n\n    def start(")
    status, output, _ = onmar(
        "check", with_source(tmp_path, source.replace("np.zeros(rows)", "np.full(rows, self.prior / 1e4)"))
    )
    assert status == 1 and said in output


def test_check_finds_predictions_that_are_the_labels(onmar, tmp_path):
    status, output, _ = onmar("check", counter(tmp_path))
    assert status == 1 and "other test labels" in output


def test_check_finds_a_gate_that_keeps_something_of_its_own(onmar, tmp_path):
    (tmp_path / "gate.py").write_text(
        "from itertools import count\nfrom onmar.pipeline import Choice\ncalls = count()\n"
        "def gate(context, moment):\n"
        "    return Choice(moment.search() if next(calls) % 5 == 0 or not moment.design else moment.design)\n"
    )
    file = experiment(tmp_path, approaches=["mine"], top={"plugins": {"approaches": {"mine": "gate.py"}}})
    status, output, _ = onmar("check", file)
    assert status == 1 and "decides differently" in output
