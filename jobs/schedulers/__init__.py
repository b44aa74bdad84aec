"""The batch systems that can run a claim's tasks."""

from .base import Scheduler
from .pbs import Pbs
from .slurm import Slurm

SCHEDULERS: dict[str, Scheduler] = {"slurm": Slurm(), "pbs": Pbs()}
