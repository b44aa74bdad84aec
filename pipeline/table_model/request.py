"""What `templates fit` is asked for, and what it has to work with."""

from dataclasses import dataclass, replace

from ..common.errors import InputError
from ..config.settings import DEFAULT_ENCODING
from ..templates.grammar import Role
from ..templates.scoring import metric_name
from ..templates.text import parse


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
    encoding: str = DEFAULT_ENCODING
    task: str = "classification"
    metric: str = "accuracy"
    group: str | None = None
    ordered: bool = False
    weight: str | None = None
    positive: str | None = None
    seed_from_same_data: bool = False

    @property
    def role(self) -> Role:
        return "regressor" if self.task == "regression" else "classifier"

    def checked(self) -> "Request":
        """As far as it can be without the table, and with the metric's name in its one spelling."""
        if self.template:
            parse(self.template, self.role)
        metric = metric_name(self.metric, self.role)
        if self.group and self.ordered:
            raise InputError("rows can be held out by --group or by --ordered, but not by both")
        if self.seed_from_same_data and not self.metadatabase:
            raise InputError("--seed-from-same-data needs a --metadatabase")
        return replace(self, metric=metric)


@dataclass(frozen=True)
class Means:
    """Unlike the request, it may change when the command is repeated."""

    start: float  # From when the time limit counts.
    workers: int = 1
    trains_here: bool = True  # Whether the members are trained within the limit, and not on a cluster.
