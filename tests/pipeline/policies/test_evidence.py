import math

import numpy as np

from onmar.pipeline.engine.metrics import METRICS
from onmar.pipeline.policies.evidence import Evidence, Parent
from onmar.pipeline.policies.vocabulary import UNREAD, Vocabulary, genes_of


def test_nested_genes_get_flat_names_whatever_their_keys():
    design = {"layers": [{"width": 8}, {"width": 4}], "weights": {0: 1, 1: 5}, "sizes": [1, 2], "cap": None}
    expected = {"layers": 2, "layers.0.width": 8, "layers.1.width": 4, "weights.0": 1, "weights.1": 5}
    assert genes_of(design) == expected | {"sizes": "[1, 2]", "cap": "null"}


def test_a_new_value_and_an_unread_gene_have_codes_of_their_own():
    vocabulary = Vocabulary.of([{"kind": "a", "rate": 1}, {"kind": "b", "rate": 2}])
    designs = [{"kind": "b", "rate": 1.1}, {"kind": "z", "rate": 70}, {"kind": "a"}]
    assert [vocabulary.codes(each) for each in designs] == [[1, 3], [2, 4], [0, UNREAD]]


def test_a_value_that_lowered_the_error_is_promising_and_wild_numbers_stay_finite():
    vocabulary = Vocabulary.of([{"kind": "a"}, {"kind": "b"}])
    evidence = Evidence(vocabulary, ["size"], METRICS["rmse"], 10)
    parent = Parent({"kind": "a"}, {"size": math.inf}, -5.0, 1)
    evidence.add([0], parent, -1e60)
    evidence.add([1], parent, -4.0)
    codes = np.array([[0], [1]])
    assert evidence.promise(codes).argmax() == 1
    assert not np.isinf(evidence.inputs(codes, parent, parent.score)).any()
