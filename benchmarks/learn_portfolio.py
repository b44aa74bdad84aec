"""python -m benchmarks.learn_portfolio FOLDER: learn the shipped portfolios from all tables.

FOLDER keeps the pool's predictions and times. Computing them takes about a core-hour, and learning takes seconds.
"""

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from onmar.jobs.execution.processes import use_one_thread
from onmar.pipeline.templates import portfolio
from onmar.pipeline.templates.portfolio import kind_of_table, learned

from .pool import Evaluated, evaluated
from .tables import relatives

SIZE = 24
_PARTS = 10


def kind_of(table: Evaluated) -> str:
    return kind_of_table(table.role, table.rows)


def portfolios(tables: Sequence[Evaluated], kind: Callable[[Evaluated], str] = kind_of) -> dict[str, list[str]]:
    return {
        name: learned([table.experience for table in tables if kind(table) == name], SIZE)
        for name in sorted(set(map(kind, tables)))
    }


def left_out(tables: Sequence[Evaluated], kind: Callable[[Evaluated], str] = kind_of) -> dict[str, list[str]]:
    """For each table, a portfolio from the nine tenths of all tables that hold neither it nor its relatives."""
    families = sorted({relatives(table.name) for table in tables})
    found = {}
    for part in range(_PARTS):
        names = {name for family in families[part::_PARTS] for name in family}
        by_kind = portfolios([table for table in tables if table.name not in names], kind)
        found |= {table.name: by_kind[kind(table)] for table in tables if table.name in names}
    return found


def left_out_in(scratch: Path) -> dict[str, list[str]]:
    """The benchmarks share the pool, which lies beside their own folders."""
    return left_out(evaluated(scratch.parent / "pool"))


if __name__ == "__main__":
    use_one_thread()
    found = portfolios(evaluated(Path(sys.argv[1])))
    lists = (f"{kind} = {json.dumps(texts, indent=4)}\n" for kind, texts in found.items())
    Path(portfolio.__file__).with_suffix(".toml").write_text("".join(lists))
