import pytest

from onmar.pipeline.templates import search
from onmar.pipeline.templates.text import parse

FEW = {
    "classifier": ["Logistic", "NaiveBayes", "Tree(depth=3)"],
    "regressor": ["Linear", "Polynomial", "GradientBoostingRegressor(rate=0.3, depth=2, rounds=20)"],
}


@pytest.fixture
def few_candidates(monkeypatch):
    """A generation has three candidates, and the first ones are very quick."""
    monkeypatch.setattr(search, "GENERATION", 3)
    monkeypatch.setattr(search, "portfolio", lambda role, rows: [parse(text, role) for text in FEW[role]])
