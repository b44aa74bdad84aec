import numpy as np
import pytest

from onmar.pipeline.templates import mutation
from onmar.pipeline.templates.grammar import KINDS
from onmar.pipeline.templates.text import BadTemplate, parse
from onmar.pipeline.templates.tree import MAX_DEPTH, Wildcard, walk


def test_printing_and_parsing_round_trip_for_every_kind_of_node():
    rng, kinds, wildcards = np.random.default_rng(0), set(), 0
    for _ in range(60):
        template = other = parse("Voting{?, <KNN | Bagging{Tree}>, ClassifierModel{?}}")
        for _ in range(15):
            template, other = mutation.mutant(template, 4, rng), mutation.crossed(other, template, rng)
            for each in (template, other):
                assert parse(str(each)) == each and str(parse(str(each))) == str(each)
            kinds |= {getattr(node, "kind", None) for _, node in walk(template)}
            wildcards += any(isinstance(node, Wildcard) and node.parts for _, node in walk(template))
    assert kinds >= {name for name, kind in KINDS.items() if not kind.is_modern} and wildcards > 100


def test_a_blend_is_printed_as_it_is_read_and_stands_only_at_the_top():
    text = "Blend(folds=3, sharpness=1.2){0.75 * GradientBoosting(rounds=80), 0.25 * Bagging{ExtraTrees}}"
    assert str(parse(text)) == text and parse(text).weights == (0.75, 0.25)
    with pytest.raises(BadTemplate, match="top"):
        parse(f"Bagging{{{text}}}")


def test_case_spaces_and_default_values_make_no_difference():
    assert str(parse(" stacking ( MEMBERS = 4 ) { knn(k=5.0), <tree|svm> ;\n naivebayes() }")) == (
        "Stacking(members=4){KNN, <Tree | SVM>; NaiveBayes}"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected a model's name"),
        ("Baging{Tree}", "did you mean 'Bagging'"),
        ("Bagging{Tree", "expected '}'"),
        ("Bagging{Linear}", "takes a classifier"),
        ("Linear", "a classifier is needed"),
        ("Stacking{Tree}", "takes a judge"),
        ("Tree{KNN}", "base model"),
        ("KNN(k=0)", "from 1 to 60"),
        ("KNN(k=1e999)", "from 1 to 60"),
        ("KNN(k=2, k=3)", "given twice"),
        ("Bagging{" * (MAX_DEPTH + 1) + "Tree" + "}" * (MAX_DEPTH + 1), "limit"),
        ("Bagging{" * 2000, "nested too deeply"),
        ("<" * 5000, "nested too deeply"),
        ("Bagging(members=200){" * 3 + "Tree" + "}" * 3, "models to train"),
        ("Voting{" + ", ".join(["Tree"] * 300) + "}", "nodes"),
        ("Tree" + " " * 10**6, "characters"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(BadTemplate, match=cause):
        parse(text)
