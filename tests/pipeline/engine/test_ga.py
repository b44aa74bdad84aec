import numpy as np

from onmar.pipeline.engine.ga import evolve
from onmar.pipeline.engine.space import Chromosome

SPACE = Chromosome({name: tuple(range(6)) for name in "abcdefgh"})


def total(design):
    return sum(design.values())


def totals(designs):
    return list(map(total, designs))


def test_it_beats_random_search_of_the_same_size():
    rng = np.random.default_rng(0)
    evolved = [total(evolve(SPACE, totals, None, 20, 15, rng)) for _ in range(10)]
    drawn = [max(total(SPACE.sample(rng)) for _ in range(300)) for _ in range(10)]
    assert np.mean(evolved) > np.mean(drawn) + 1


def test_it_starts_from_the_current_design_and_never_loses_its_best():
    best = dict.fromkeys(SPACE.genes, 5)
    assert evolve(SPACE, totals, best, 4, 10, np.random.default_rng(0)) == best


def test_crossover_swaps_at_one_point():
    rng = np.random.default_rng(0)
    for _ in range(30):
        first, second = SPACE.crossover(dict.fromkeys(SPACE.genes, 0), dict.fromkeys(SPACE.genes, 1), rng)
        assert list(first.values()) == sorted(first.values()) and 0 < total(first) < 8
        assert all(first[gene] + second[gene] == 1 for gene in SPACE.genes)


def test_mutation_changes_genes_at_its_rate():
    rng, zero = np.random.default_rng(0), dict.fromkeys(SPACE.genes, 0)
    changed = [value != 0 for _ in range(500) for value in SPACE.mutate(zero, 0.25, rng).values()]
    assert abs(np.mean(changed) - 0.25) < 0.02
