"""`onmar learn`: reading what finished experiments have to teach."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..common.errors import InputError
from ..common.formatting import count
from ..common.terminal import print_warnings
from ..experiment.cell import Cell
from ..experiment.problem import Problem, open_problem
from ..policies.choosing import genes_of_a_space
from ..policies.learning import Material, NothingToLearn, learn_policy
from ..policies.relatives import Likeness
from ..policies.stored import Policy, write_policies
from ..policies.training import Run
from ..storage.folder import Folder
from ..storage.manifest import Manifest, read_manifest
from ..storage.preparation import prepare_pair
from ..storage.reading import read_cells, unusable_files

# Many different datasets teach more than many evaluations of one, and these limits bound the time and the memory.
_MOST_FOR_A_DATASET = 4000  # In each folder.
_MOST_FOR_A_RUN = 400


def learn(directories: Sequence[Path], out: Path) -> list[Policy]:
    """Writes a policy for each design space in those folders."""
    return learn_from(read_materials(directories), out)


def learn_from(materials: dict[str, list[Material]], out: Path) -> list[Policy]:
    learned, failures = [], []
    for space, theirs in materials.items():
        try:
            learned.append(learn_policy(space, theirs))
        except NothingToLearn as error:
            failures.append(str(error))
    if not learned:
        raise InputError("\n".join(failures))
    print_warnings(failures)
    policies = [policy for policy, _ in learned]
    write_policies(out, policies, {name: trees for _, models in learned for name, trees in models.items()})
    return policies


def read_materials(directories: Sequence[Path]) -> dict[str, list[Material]]:
    """By design space. The same dataset in several folders counts as one."""
    found: dict[str, dict[tuple[str, str], Material]] = defaultdict(dict)
    for folder in map(Folder, dict.fromkeys(directories)):
        manifest = read_manifest(folder)
        for cells in _teaching_cells(folder, manifest):
            runs = list(_runs(folder, manifest, cells))
            if not runs:
                continue
            datasets = found[manifest.setup_of(cells[0]).space_name]
            key = cells[0].dataset, manifest.prepared_for(cells[0]).fingerprint
            material = datasets.get(key) or _without_runs(manifest, cells[0])
            datasets[key] = replace(material, runs=[*material.runs, *runs])
    if not found:
        raise InputError("these folders hold no evaluation that can be read, so there is nothing to learn from")
    return {space: list(datasets.values()) for space, datasets in found.items()}


def _teaching_cells(folder: Folder, manifest: Manifest) -> list[list[Cell]]:
    """The finished cells with evaluations, by design space and dataset, with each approach's first run first."""
    done = {cell for cell, _ in folder.listing("results")}
    stored = [cell for cell, _ in folder.listing("evaluations") if cell in done and manifest.defines(cell)]
    if not stored:
        raise InputError(
            f"{folder.root} holds no evaluations. Only finished cells have them, and only if onmar 0.4 or a later "
            "version began them and keep_evaluations did not leave them out."
        )
    groups = defaultdict(list)
    for cell in sorted(stored, key=lambda cell: (cell.run, cell)):
        setup = manifest.setup_of(cell)
        if setup.settings.select_on != "test":
            groups[setup.space_name, cell.dataset].append(cell)
    if on_test := len(stored) - sum(map(len, groups.values())):
        print_warnings([f"{count(on_test, 'cell')} in {folder.root} chose designs on the test part, and teach nothing"])
    return list(groups.values())


def _runs(folder: Folder, manifest: Manifest, cells: Sequence[Cell]) -> Iterator[Run]:
    left = _MOST_FOR_A_DATASET
    for cell in cells:
        table, unusable = read_cells(folder, manifest, "evaluations", [cell])
        if table is None:
            print_warnings([unusable_files(folder, "evaluations", unusable)])
            continue
        setup = manifest.setup_of(cell)
        # A trial that lost its race has no score to learn from.
        for _, rows in table[table.score.notna() | table.diverged].groupby("phase"):
            kept = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_FOR_A_RUN)).round().astype(int)
            left -= len(kept)
            yield Run(rows.iloc[kept], setup.metric, setup.settings.timesteps)
        if left <= 0:
            return


def _without_runs(manifest: Manifest, cell: Cell) -> Material:
    """The data is opened so that the policy will know its relatives."""
    setup = manifest.setup_of(cell)
    try:
        prepared = prepare_pair(setup, manifest.prepared_for(cell), quiet=True, as_trained=True)
        problem = open_problem(setup, prepared, 0)
    except InputError as error:
        print_warnings([f"{error}\nSo the policy knows {cell.dataset} by its name alone, and would not notice a copy."])
        return Material(Likeness.by_name_alone(cell.dataset), [], None)
    return Material(Likeness.of(cell.dataset, problem.dataset), [], _genes(manifest, problem))


def _genes(manifest: Manifest, problem: Problem) -> dict[str, str | None] | None:
    """Of a user's application, as its file is today."""
    setup = problem.setup
    if not setup.plugin:
        return None
    if setup.plugin.digest() != manifest.digests.get(setup.application):
        print_warnings(
            [f"{setup.plugin.source} was edited after it ran on {setup.dataset}; the policy may not suit it"]
        )
    return genes_of_a_space(problem.application(2).space)
