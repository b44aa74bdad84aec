"""How the command line writes. Names and paths are never taken for markup, and never folded."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

OUTPUT = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
MESSAGES = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        MESSAGES.print(f"warning: {warning}", style="yellow")


@contextmanager
def progress_bar(what: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Gives the function that advances it. A log file shows no bar."""
    with Progress(console=MESSAGES, transient=True, disable=not MESSAGES.is_terminal) as bar:
        yield partial(bar.advance, bar.add_task(what, total=total))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], left: Sequence[int] = (0, 1)) -> None:
    """The columns in `left` are names, and the rest figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="left" if index in left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(f"{value:,}" if isinstance(value, int) else str(value) for value in row))
    OUTPUT.print(table, soft_wrap=False)
