import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit, logsumexp
from sklearn.datasets import make_classification
from sklearn.kernel_ridge import KernelRidge

from onmar.pipeline import TemplateClassifier, TemplateRegressor
from onmar.pipeline.templates import scaled_network
from onmar.pipeline.templates.building import Classifier, Regressor
from onmar.pipeline.templates.grammar import KINDS, Word
from onmar.pipeline.templates.modern import Rows
from onmar.pipeline.templates.units import CURVES, squared_error

INPUTS = np.random.default_rng(0).uniform(-2, 2, (900, 2))
X, Y = INPUTS.T


def held_out(template, targets, inputs=INPUTS):
    """Accuracy, or R squared."""
    made = TemplateRegressor if targets.dtype == float else TemplateClassifier
    return made(template, 0).fit(inputs[:600], targets[:600]).score(inputs[600:], targets[600:])


@pytest.mark.parametrize("curve", CURVES)
def test_gradients_match_finite_differences(curve):
    rng = np.random.default_rng(0)
    given = curve, rng.standard_normal((40, 3)), rng.random(40), 0.1
    at = 0.7 * rng.standard_normal(8 if curve == "Gaussian" else 6)
    expected = approx_fprime(at, lambda point: squared_error(point, *given)[0], 1e-7)
    np.testing.assert_allclose(squared_error(at, *given)[1], expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("template", "targets"),
    [
        ("Linear", 3 * X - Y + 5),
        ("Sigmoid", 1 / (1 + np.exp(4 * Y - 5 * X))),
        ("SigmoidNorm", 7 + 3 / (1 + np.exp(-2 * X - 1))),
        ("Sine", np.sin(1.3 * X + 0.5 * Y)),
        ("Exponential", np.exp(X - Y)),
        ("Gaussian", np.exp(-((X - 0.5) ** 2) - 3 * Y**2)),
        ("Polynomial(degree=3, ridge=1e-8)", X**2 * Y - Y),
        ("LocalPolynomial(degree=2)", np.sin(2 * X) * np.cos(2 * Y)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_regressor_recovers_its_own_kind_of_function(template, targets):
    assert held_out(template, targets) > 0.995
    assert template == "Linear" or held_out("Linear", targets) < 0.96


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_networks_gradient_matches_finite_differences(outputs):
    rng, sizes = np.random.default_rng(0), [4, 5, 5, outputs]
    inputs, masks = rng.normal(size=(20, 4)), 2.0 * rng.integers(2, size=(2, 20, 5))
    wanted = np.eye(3)[rng.integers(3, size=20)][:, :outputs]
    at = rng.normal(0, 0.5, 4 + 25 + 30 + 6 * outputs)

    def loss(point):
        scales, first, a, second, b, last, c = scaled_network._layers(point, sizes)
        values = inputs * scales @ first + a
        values = (values * expit(values) * masks[0]) @ second + b
        values = (values * expit(values) * masks[1]) @ last + c
        if outputs == 1:
            return np.square(values - wanted).mean() / 2
        return np.mean(logsumexp(values, axis=1) - (values * wanted).sum(axis=1))

    found = np.zeros_like(at)
    scaled_network.gradient(*(scaled_network._layers(each, sizes) for each in (at, found)), inputs, wanted, list(masks))
    np.testing.assert_allclose(found, approx_fprime(at, loss, 1e-7), rtol=1e-3, atol=1e-5)


def test_one_round_of_a_feature_machine_is_kernel_ridge_regression():
    targets = np.sin(2 * X) * Y
    model = Regressor("FeatureMachineRegressor(rounds=1, power=2, width=0.5, ridge=0.1)", 0)
    model.fit(INPUTS[:300], targets[:300], held_out=Rows(INPUTS[300:], targets[300:]))
    gamma, mean = 1 / (0.5**2 * 2 * INPUTS[:300].var(axis=0).sum()), targets[:300].mean()
    expected = KernelRidge(0.1, kernel="rbf", gamma=gamma).fit(INPUTS[:300], targets[:300] - mean)
    np.testing.assert_allclose(model.predict(INPUTS[300:]), mean + expected.predict(INPUTS[300:]), atol=2e-3)


@pytest.mark.parametrize(("stretch", "direction"), [("columns", np.eye(20)[0]), ("directions", np.ones(20) / 20**0.5)])
@pytest.mark.parametrize("centres", [1000, 400])
def test_a_feature_machine_finds_the_one_direction_that_matters(stretch, direction, centres):
    inputs = np.random.default_rng(0).normal(size=(900, 20))
    targets = np.abs(inputs @ direction)
    text = f"FeatureMachineRegressor(stretch={stretch}, centres={centres}, rate=1, rounds={{}})"
    assert held_out(text.format(1), targets, inputs) < 0.7 and held_out(text.format(6), targets, inputs) > 0.95


@pytest.mark.parametrize("kind", ["FeatureMachine", "FeatureMachine(centres=100)", "ScaledNetwork"])
def test_the_heavier_of_two_opposite_labels_wins(kind):
    inputs, labels = np.tile(INPUTS[:200], (2, 1)), np.r_[X[:200] > 0, X[:200] <= 0]
    model = TemplateClassifier(kind, 0).fit(inputs, labels, sample_weight=np.repeat([9, 1], 200))
    assert model.score(INPUTS[600:], X[600:] > 0) > 0.9


LINE, STUMP = "ClassifierModel{Linear}", "Tree(depth=1)"
NOISY = (X + Y > 0) ^ (np.random.default_rng(1).random(900) < 0.15)
# A line serves for most of the plane, and fails only close to the true border.
WAVY = 0.8 * np.sin(3 * X) < Y
HALVES = np.where(X > 0, Y > 0, Y < 0)


@pytest.mark.parametrize(
    ("ensemble", "alone", "targets", "gain"),
    [
        ("Bagging(members=40){Tree}", ["Tree"], NOISY, 0.04),
        (f"Boosting(members=60){{{STUMP}}}", [STUMP], X + Y > 0, 0.15),
        # The line tells the outer classes apart and the stump one border. Only a judge that learns can join them.
        (f"Stacking(members=2){{{LINE}, {STUMP}; Tree}}", [LINE, STUMP], np.digitize(X + Y, [-0.7, 0.7]), 0.1),
        (f"CascadeGen(members=2){{{LINE}, {STUMP}}}", [STUMP], X + Y > 0, 0.15),
        (f"Delegating(members=2, confidence=0.95){{{LINE}, KNN(k=1)}}", [LINE], WAVY, 0.05),
        (f"Cascading(members=2, confidence=0.95){{{LINE}, KNN(k=1)}}", [LINE], WAVY, 0.05),
        (f"Arbitrating(members=2){{{LINE}, {STUMP}; KNN}}", [LINE, STUMP], np.where(X > 0, Y > 1.5 * X, Y > 0), 0.02),
        (
            "BaggingRegressor(members=30){LocalPolynomial(neighbours=3)}",
            ["LocalPolynomial(neighbours=3)"],
            1.0 * NOISY,
            0.15,
        ),
        ("BoostingRT(members=20, threshold=0.1){Gaussian}", ["Gaussian"], 1.0 * HALVES, 0.02),
        (
            "StackingRegressor(members=2){Linear, Gaussian; Linear}",
            ["Linear", "Gaussian"],
            0.2 * X + np.exp(-4 * Y**2),
            0.15,
        ),
        ("CascadeGenRegressor(members=2){Gaussian, Linear}", ["Linear", "Gaussian"], 0.2 * X + np.exp(-4 * Y**2), 0.15),
    ],
    ids=lambda value: value.split("(")[0] if isinstance(value, str) else "",
)
def test_each_ensemble_beats_its_members_where_its_mechanism_matters(ensemble, alone, targets, gain):
    assert held_out(ensemble, targets) > max(held_out(each, targets) for each in alone) + gain


def test_a_delegate_learns_only_the_rows_that_were_doubted_and_a_cascade_favours_them():
    def chain(kind):
        return Classifier(f"{kind}(members=2){{{LINE}, KNN}}", 0).fit(INPUTS, WAVY).model_.chain_

    first, second = chain("Delegating")
    doubted = first.predict_proba(INPUTS).max(axis=1) < 0.8
    assert np.array_equal(second.model_._fit_X, INPUTS[doubted]) and 0.2 < doubted.mean() < 0.8
    first, second = chain("Cascading")
    assert len(drawn := second.model_._fit_X) == len(INPUTS)
    assert np.mean(first.predict_proba(drawn).max(axis=1) < 0.8) > doubted.mean() + 0.2


def test_a_wildcard_is_drawn_anew_for_each_member():
    members = Classifier("Bagging(members=12){<KNN | NaiveBayes>}", 0).fit(INPUTS, WAVY).model_.estimators_
    assert {type(member.model_).__name__ for member in members} == {"KNeighborsClassifier", "GaussianNB"}


@pytest.mark.parametrize(("name", "key"), [(name, key) for name, kind in KINDS.items() for key in kind.parameters])
def test_every_parameter_changes_the_model(name, key):
    noise = 0 if name.startswith("Scaled") else 0.1  # With noise, its first round is the best.
    inputs, labels = make_classification(160, 6, n_informative=4, flip_y=noise, weights=[0.6], random_state=1)
    kind = KINDS[name]
    child = {"classifier": "Tree(depth=3, splitter=random)", "regressor": "BaggingRegressor(members=2){Linear}"}.get(
        kind.below
    )
    braces = f"{{{'1 * ' * kind.weighted}{child}{f'; {child}' * kind.judged}}}" if child else ""
    known, outputs = kind.parameters[key], []
    for value in known.options if isinstance(known, Word) else (known.low, min(known.high, max(12, 4 * known.low))):
        text = f"{name}({key}={value}){braces}"
        if key in ("threshold", "favour") and name == "Blend":  # They move the decision alone.
            outputs.append(TemplateClassifier(text, 0).fit(inputs, labels).predict(inputs + 0.3))
        elif kind.role == "classifier":
            outputs.append(TemplateClassifier(text, 0).fit(inputs, labels).predict_proba(inputs + 0.3))
        else:
            outputs.append(TemplateRegressor(text, 0).fit(inputs, 1.0 * labels).predict(inputs + 0.3))
    assert len({each.tobytes() for each in outputs}) == len(outputs)
