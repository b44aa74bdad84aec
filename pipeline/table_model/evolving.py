"""From a table to a model's folder: everything but the training of its members."""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..applications.templates.settings import TemplatesSettings
from ..common import atomic
from ..common.errors import InputError
from ..common.formatting import count
from ..common.terminal import MESSAGES
from ..config.settings import DatasetSettings
from ..engine.application import Score
from ..engine.randomness import seed_from, stream
from ..experiment.grid import MEMBER, Experiment, Setup
from ..experiment.problem import Prepared
from ..storage.folder import Folder
from ..storage.manifest import Manifest, write_manifest
from ..tabular.encoding import Encoding
from ..tabular.formats import check_is_file
from ..tabular.table import table_to_learn
from ..templates.cost_model import Size, seconds
from ..templates.metadatabase import search_with_memory
from ..templates.search import CUT_SHORT, Budget, Search
from ..templates.text import parse
from .members import Member
from .record import Model, member_cell, read_model, write_model
from .sharding import Dealt, deal, inputs_and_labels


@dataclass(frozen=True)
class Request:
    target: str
    time_limit: float
    generations: int | None
    template: str | None  # If given, there is no search.
    ignore: list[str]
    text: list[str]
    seed: int
    shard_rows: int
    metadatabase: str | None


def evolve_model(path: Path, request: Request, root: Path, start: float) -> Model:
    """A folder that holds the answer to the same request is kept, so that the command goes on where it stopped."""
    if request.template:
        parse(request.template)
    check_is_file(path)
    with path.open("rb") as file:
        asked = asdict(request) | {"table": hashlib.file_digest(file, "sha256").hexdigest()}
    if not (root.is_dir() and any(root.iterdir())):
        with atomic.writing_folder(root) as draft:
            _write(path, request, asked, draft, start)
    if not (root / "model.json").exists():
        raise InputError(f"{root} holds other files; choose a new or empty --out folder")
    model = read_model(root)
    if changed := [key.replace("_", "-") for key, value in asked.items() if model.request.get(key) != value]:
        raise InputError(f"{root} holds a model fitted with another {', '.join(changed)}; choose another --out folder")
    return model


def _write(path: Path, request: Request, asked: dict[str, object], root: Path, start: float) -> None:
    table, rng = table_to_learn(path, request.target, request.ignore, request.text), stream(request.seed, "templates")
    if unlabelled := table.sizes.get(None):
        MESSAGES.print(f"leaving out {count(unlabelled, 'row')} with nothing under {table.target}")
    dealt, seed = deal(table, root, request.shard_rows, rng), seed_from(rng)
    (searched, labels), (held_out, truth) = map(inputs_and_labels, (dealt.searched, dealt.held_out))
    for caution in _cautions(dealt):
        MESSAGES.print(f"warning: {caution}", style="yellow")
    inputs = Encoding.of(searched)(searched)
    template, generations = parse(request.template or "?"), 0
    if not request.template:
        # The answer is fitted once to be scored, and a single member once more, to a quarter more rows.
        budget = Budget(request.time_limit, request.generations, final_fits=2.7 if dealt.shards == 1 else 1.5)
        start = max(start, time.monotonic() - request.time_limit / 2)  # Reading a table may take half the limit.
        search = Search(inputs, labels, budget, rng, start if dealt.shards == 1 else time.monotonic())
        outcome = search_with_memory(search, searched, request.metadatabase, same_data=False)
        template, generations = outcome.template, outcome.generations
        if outcome.cut_short:
            MESSAGES.print(f"warning: {CUT_SHORT}", style="yellow")
    member = Member.trained(str(template), seed, searched, labels)
    score = Score.of(truth, member.probabilities(held_out, len(dealt.classes)).argmax(axis=1))
    shard = Size(dealt.rows // dealt.shards, inputs.shape[1], len(dealt.classes))
    model = Model(
        request=asked,
        template=str(template),
        seed=seed,
        columns=dict(table.columns),
        classes=dealt.classes,
        shards=dealt.shards,
        rows=dealt.rows,
        searched_rows=len(labels),
        generations=generations,
        held_out_rows=len(truth),
        accuracy=score.accuracy,
        balanced_accuracy=score.balanced_accuracy,
        majority_accuracy=float(np.mean(truth == np.bincount(labels).argmax())),
        member_seconds=3 + seconds(template, shard, len(truth)),
        member_bytes=8 * shard.rows * shard.columns,
    )
    write_model(root, model)
    write_manifest(Folder(root), _manifest(request, dealt.shards))


def _manifest(request: Request, shards: int) -> Manifest:
    """With this the members are cells, which `submit`'s machinery, `status`, `resume` and `cancel` handle as any."""
    cell = member_cell(0)
    settings = TemplatesSettings(datasets=[cell.dataset])
    setups = {cell.pair: Setup(request.seed, cell.application, cell.dataset, settings, DatasetSettings())}
    return Manifest(Experiment("model", shards, (MEMBER,), setups, 10, False), setups, {cell.pair: Prepared("", "")})


def _cautions(dealt: Dealt) -> Iterator[str]:
    """Of what would make the held-out score look better than the model is."""
    (searched, labels), held_out = inputs_and_labels(dealt.searched), inputs_and_labels(dealt.held_out)[0]
    for name, column in searched.items():
        few = column.nunique(dropna=False) <= min(len(dealt.classes) + 1, len(labels) / 10)
        if few and pd.Series(labels, column.index).groupby(column, dropna=False).nunique().max() == 1:
            yield f"the column {name} gives the class away; if it will not be known when you predict, --ignore it"
    own, others = (pd.util.hash_pandas_object(rows, index=False) for rows in (searched, held_out))
    if (repeated := others.isin(own).mean()) > 0.1:
        yield f"{repeated:.0%} of the held-out rows equal searched ones; if they are copies, the score is too high"
