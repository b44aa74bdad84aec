"""The numbers of runs after which `stop_when_decided` looks at the scores."""

_SHARES = (0.2, 0.3, 0.4, 0.55, 0.7, 0.85)  # Of the most runs.
FEWEST_RUNS = 10  # With fewer, not even a win in every run passes an early look's test.


def looks_for(most: int) -> tuple[int, ...]:
    """The last is the most runs. For 30, they are 12, 16, 21, 26 and 30."""
    early = sorted({round(share * most) for share in _SHARES})
    return (*(runs for runs in early if FEWEST_RUNS <= runs < most), most)
