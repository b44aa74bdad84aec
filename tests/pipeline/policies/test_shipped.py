import pytest

from onmar.pipeline.policies.stored import SHIPPED, read_model, read_policies
from onmar.pipeline.policies.vocabulary import Vocabulary

from support import experiment, problem_of


def test_they_are_small_and_whole_and_predict_on_what_they_left_out():
    policies = read_policies(SHIPPED)
    assert [each.space for each in policies] == ["clustering", "cnn"]
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 5_000_000
    for policy in policies:
        assert all(read_model(SHIPPED, family.model_without) for family in policy.families)
        assert min(source.concordance for family in policy.families for source in family.sources) > 0.5


@pytest.mark.parametrize("application", ["clustering", "cnn"])
def test_a_policy_knows_its_applications_genes_and_facts_and_leaves_out_the_digits(application, tmp_path):
    problem = problem_of(experiment(tmp_path, application, approaches=["learned"]))
    assert {name.split("-")[0] for name in problem.policy.left_out} == {"digits", "mnist"}
    assert not {name.split("-")[0] for name in problem.policy.learned_from} & {"digits", "mnist"}

    (policy,) = (each for each in read_policies(SHIPPED) if each.space == application)
    built, rng = problem.application(2), problem.rng("test")
    assert sorted(built.state_facts(built.start())) == policy.facts
    sampled = Vocabulary.of(built.space.sample(rng) for _ in range(50))
    assert sampled.values.keys() <= policy.values.keys()
    assert all(
        set(sampled.values[gene]) <= set(policy.values[gene]) for gene in sampled.values.keys() - sampled.numeric
    )


@pytest.mark.parametrize("settings", [{"training": "modern"}, {"policy": False}])
def test_another_kind_of_cnn_and_a_user_who_declines_get_none(settings, tmp_path):
    assert problem_of(experiment(tmp_path, "cnn", approaches=["learned"], **settings)).policy.model is None
