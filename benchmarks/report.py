"""The report on a large grid.

`onmar report` runs on the paper's grid, and on a grid with ten times the runs. The results and the traces are
synthetic, and the traces have their full length. The first three runs have 144,000 evaluations in each cell, or 51
million in all. The report shares its work among up to four more processes. The table gives the memory of the main
process alone. Each of the others holds the traces of one application on one dataset, and a sample of its evaluations.
"""

from pathlib import Path

from .grids import made_up
from .harness import onmar, table


def measure(scratch: Path) -> str:
    small, large = (onmar("report", made_up(scratch / str(runs), runs).root) for runs in (30, 300))
    return table(
        ["cells", "wall time", "peak memory", "time against 3,570"],
        (
            [cells, f"{ran.seconds:.0f} s", f"{ran.peak_bytes / 2**30:.2f} GB", f"{ran.seconds / small.seconds:.1f}x"]
            for cells, ran in (("3,570", small), ("35,700", large))
        ),
    )
