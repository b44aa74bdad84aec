"""Free text, and the time for one row.

The texts are the docstrings of 12 packages of Python's standard library, which are development data, and the class is
the package. Each method learns from 60% of them, in four random splits. The search has 8 seconds on one core, and is
given either the column of text or its sparse TF-IDF matrix. The logistic regression chooses among three values of C
by cross-validation. The gap is to that rival, in points, with a 95% interval over the splits.

The times are the median CPU time of `predict_proba` for one row of a DataFrame, after a search of 8 seconds. The
rival is scikit-learn's histogram boosting with its defaults.
"""

import ast
import sysconfig
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split

from onmar.pipeline import TemplateSearchClassifier

from .harness import cpu_seconds, difference, each, table
from .tables import split

SECONDS = 8
PACKAGES = (
    *("asyncio", "concurrent", "email", "http", "importlib", "json"),
    *("logging", "multiprocessing", "tkinter", "unittest", "urllib", "xml"),
)

METHODS = {
    "rival": "TF-IDF and logistic regression",
    "text": "the search on the text",
    "sparse": "the search on the sparse matrix",
}
TIMED = ("credit.a", "telco", "optdigits")


@cache
def docstrings() -> pd.DataFrame:
    rows = []
    for package in PACKAGES:
        root = Path(sysconfig.get_path("stdlib"), package)
        for path in sorted(root.rglob("*.py")):
            if "test" not in path.relative_to(root).parts:
                nodes = ast.walk(ast.parse(path.read_bytes()))
                defined = (each for each in nodes if isinstance(each, ast.FunctionDef | ast.ClassDef))
                rows += [(ast.get_docstring(each), package) for each in defined]
    return pd.DataFrame(rows, columns=["text", "package"]).dropna().drop_duplicates("text")


def accuracy(method: str, seed: int) -> float:
    train, test = train_test_split(docstrings(), train_size=0.6, random_state=seed)
    inputs, unseen = train[["text"]], test[["text"]]
    if method != "text":
        words = TfidfVectorizer(sublinear_tf=True).fit(train.text)
        inputs, unseen = words.transform(train.text), words.transform(test.text)
    model = TemplateSearchClassifier(SECONDS, random_state=seed)
    if method == "rival":
        model = GridSearchCV(LogisticRegression(max_iter=300), {"C": [1, 10, 100]}, cv=3)
    return model.fit(inputs, train.package).score(unseen, test.package)


def milliseconds(name: str) -> list[float]:
    """Ours, and the rival's."""
    data = split(name, 0)
    names = data.inputs.select_dtypes(exclude="number").fillna("missing").astype("category")
    inputs = data.inputs.assign(**names)

    def timed(model: Any) -> float:
        model.fit(inputs, data.targets)
        rows = [inputs[at : at + 1] for at in range(30)]
        return 1000 * median(cpu_seconds(partial(model.predict_proba, row)) for row in rows)

    return [timed(TemplateSearchClassifier(SECONDS, random_state=0)), timed(HistGradientBoostingClassifier())]


def measure(scratch: Path) -> str:
    jobs = [(method, seed) for method in METHODS for seed in range(4)]
    scores = pd.Series(each(accuracy, jobs, scratch), pd.MultiIndex.from_tuples(jobs))
    gaps = {method: difference(scores[method], scores["rival"]) for method in ("text", "sparse")}
    accuracies = [[title, f"{scores[method].mean():.3f}", gaps.get(method, "")] for method, title in METHODS.items()]
    times = each(milliseconds, [(name,) for name in TIMED], scratch)
    rows = [
        [name, split(name, 0).inputs.shape[1], f"{ours:.0f} ms", f"{ours / theirs:.1f}"]
        for name, (ours, theirs) in zip(TIMED, times, strict=True)
    ]
    return "\n\n".join(
        [
            table(["", "accuracy", "gap"], accuracies),
            table(["table", "columns", "one row", "over the rival's time"], rows),
        ]
    )
