"""`plan` and `status` on a large grid.

The commands run on the paper's grid with every cell done, and on a grid with ten times the runs. Each figure is the
lowest wall time of 3 tries.
"""

from pathlib import Path

from .grids import made_up
from .harness import onmar, python, table


def measure(scratch: Path) -> str:
    torch = min(python("-c", "import torch").seconds for _ in range(3))
    grids = [made_up(scratch / str(runs), runs, traces=False) for runs in (30, 300)]
    rows = []
    for command, targets in (("plan", [file for file, _ in grids]), ("status", [folder.root for _, folder in grids])):
        small, large = (min(onmar(command, target).seconds for _ in range(3)) for target in targets)
        rows.append(
            [f"`{command}`", f"{small:.2f} s", f"{small / torch:.2f}x", f"{large:.2f} s", f"{large / small:.1f}x"]
        )
    return table(["command", "3,570 cells", "against `import torch`", "35,700 cells", "against 3,570"], rows)
