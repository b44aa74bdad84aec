"""What a folder has cost: each task's cores times its wall time, whatever came of it."""

from ...pipeline.common.formatting import hours_text
from .ledger import Ledger, read_notes


def core_hours_spent(ledger: Ledger) -> float:
    """Notes from before onmar kept this count give only the time of their finished work."""
    notes = map(read_notes, (ledger.folder.root / "jobs").glob("*/task-*.json"))
    return sum(each.core_seconds or sum(seconds for _, seconds in each.finished.values()) for each in notes) / 3600


def cap_reached(ledger: Ledger, cap: float | None) -> str | None:
    """A message that says so, if it is."""
    if cap is None or (spent := core_hours_spent(ledger)) < cap:
        return None
    return (
        f"This folder has spent {hours_text(spent)} core-hours, and its cap is {cap:,g}, so no more cells start. "
        "To go on, raise core_hours in the experiment file, and use `onmar resume` or `onmar run`."
    )
