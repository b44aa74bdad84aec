"""How the command line writes. Names and paths are never taken for markup, and never folded."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

OUTPUT = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
MESSAGES = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first two columns are names, and the rest figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="left" if index < 2 else "right", overflow="fold")
    for row in rows:
        table.add_row(*(f"{value:,}" if isinstance(value, int) else str(value) for value in row))
    OUTPUT.print(table, soft_wrap=False)
