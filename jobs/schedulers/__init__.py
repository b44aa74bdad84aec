"""The batch systems that can run tasks. They know nothing of cells or claims."""

from .base import Scheduler
from .pbs import Pbs
from .slurm import Slurm

SCHEDULERS: dict[str, Scheduler] = {"slurm": Slurm(), "pbs": Pbs()}
