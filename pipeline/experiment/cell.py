"""The unit of results."""

from typing import NamedTuple


class Cell(NamedTuple):
    application: str
    dataset: str
    approach: str
    run: int

    @property
    def pair(self) -> str:
        return f"{self.application}/{self.dataset}"

    def __str__(self) -> str:
        """The cell's name in messages, and its path below each table's folder."""
        return f"{self.application}/{self.dataset}/{self.approach}/run-{self.run:03d}"

    @classmethod
    def parse(cls, name: str) -> "Cell":
        application, dataset, approach, run = name.split("/")
        return cls(application, dataset, approach, int(run.removeprefix("run-")))
