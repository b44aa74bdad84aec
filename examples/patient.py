"""A gate that keeps the design for as long as the score keeps rising."""

from onmar.pipeline import Choice

PATIENCE = 2  # Search again after this many timesteps without a new best score.


def gate(context, moment):
    if moment.design is None:  # At the first timestep there is no design to keep.
        return Choice(moment.search())
    # A gate must remember nothing between calls, or a resumed cell would decide differently. It reads the past instead.
    age = 0  # The number of timesteps that have used the current design.
    for entry in reversed(moment.knowledge):
        if entry.design != moment.design:
            break
        age += 1
    scores = [entry.performance for entry in moment.knowledge]
    stalled = age >= PATIENCE and max(scores[-PATIENCE:]) <= max(scores[:-PATIENCE], default=0)
    return Choice(moment.search() if stalled else moment.design)
