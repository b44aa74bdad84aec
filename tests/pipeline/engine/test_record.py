import json

import pytest

from onmar.pipeline import Choice, Keep, run_once
from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.config.settings import Method
from onmar.pipeline.engine import record
from onmar.pipeline.engine.loop import run_cell
from onmar.pipeline.experiment.cell import Cell
from onmar.pipeline.storage.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from onmar.pipeline.storage.origin import DamagedFile

from support import experiment, problem_of

CELL = Cell("clustering", "digits", "any", 0)


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(record, "PAGE_ROWS", 7)


def untimed(evaluations):
    return [each._replace(cpu_seconds=None) for each in evaluations]


def test_a_record_reads_like_a_list(small_pages):
    rows = [
        record.Evaluation(2, 0, number, {"a": [number]}, "{}", {}, {}, -1.0, 0, 0.5, False, 0.1) for number in range(23)
    ]
    shorter = record.Record().plus(rows[:10])
    whole = shorter.plus(rows[10:])
    assert list(whole) == rows == [row for page in whole.by_page() for row in page] and len(shorter) == 10
    for index in (0, 7, -1, -9, slice(5, 16), slice(-4, None), slice(None, None, -3)):
        assert whole[index] == rows[index]
    with pytest.raises(IndexError):
        whole[23]


def test_a_rule_sees_each_evaluation_once_and_knows_its_cell():
    def rule(context, moment):
        assert (context.application, context.dataset, context.run) == ("clustering", "digits", 3)
        (parent,), rng = moment.lineages, context.rng(moment.timestep, "designs")
        designs = [context.space.sample(rng) for _ in range(3)]
        children = moment.evaluate((parent, design) for design in [*designs, designs[0]])
        assert children[0] == children[3] == moment.step(parent, designs[0])
        seen = moment.evaluations()
        assert [each.number for each in seen] == list(range(moment.spent())) and len(seen) == 3 * moment.timestep + 3
        for row, child in zip(seen[-3:], children, strict=False):
            assert (row.design, row.score, row.timestep) == (child.design, child.score, moment.timestep)
            assert (row.parent_design, row.parent_score, row.steps) == (parent.design, parent.score, parent.steps)
            assert json.loads(row.effective).items() < row.design.items() and row.cpu_seconds > 0
        return Keep(children[:1])

    assert run_once("clustering", "digits", rule, timesteps=3, run=3).result.evaluations == 9


def test_a_design_that_the_rule_changes_afterwards_stays_as_it_was_tried():
    def rule(context, moment):
        design = dict(context.space.sample(context.rng(0, "designs")))
        for step in ("creation", "merging"):
            design["step"] = step
            moment.try_out([design])
        assert [each.design["step"] for each in moment.evaluations()] == ["creation", "merging"]
        return Choice(design)

    assert run_once("clustering", "digits", rule, timesteps=1).result.evaluations == 2


@pytest.mark.parametrize("approach", ["baseline", "frugal"])
def test_checkpoints_write_each_page_once_and_resume_the_same_record(tmp_path, small_pages, approach):
    problem, path = problem_of(experiment(tmp_path, timesteps=4, budget=30)), tmp_path / "run-000.npz"
    written, starts = {}, []

    def save(progress, application):
        write_checkpoint(path, CELL, Checkpoint.here(progress, None), application, pages_beside=True)
        for page in tmp_path.glob("run-000.pages/*"):
            assert written.setdefault(page, page.stat().st_ino) == page.stat().st_ino
        starts.append(read_checkpoint(path, CELL, Method()).progress)

    whole = run_cell(problem, APPROACHES[approach], save)[0]
    assert len(written) == whole.evaluations // 7 >= 3
    for start in starts[::6]:
        resumed = run_cell(problem, APPROACHES[approach], lambda *_: None, start)[0].record
        assert untimed(resumed) == untimed(whole.record)
        paid = len(start.record) + len(start.tried)
        assert resumed[:paid] == whole.record[:paid]

    page = next(iter(written))
    page.write_bytes(page.read_bytes()[:-1])
    with pytest.raises(DamagedFile, match="has changed"):
        read_checkpoint(path, CELL, Method())
    page.unlink()
    with pytest.raises(DamagedFile, match="is missing"):
        read_checkpoint(path, CELL, Method())
