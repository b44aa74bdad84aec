"""What the report says of a grid with `stop_when_decided`."""

from collections.abc import Iterator

import pandas as pd

from ..loading.study import PAIR, Study
from ..statistics.boundaries import SPENDING_POWER
from ..statistics.contrasts import MISHAP
from ..statistics.looking import stops_of_study
from .tables import Table
from .what_ran import listed


def stopping_rule(study: Study) -> Iterator[str]:
    """For Methods."""
    rules = [rule for part in study.sources if (rule := _rule_of(part, is_alone=not study.parts))]
    if not rules:
        return
    yield from rules
    yield (
        f"Alpha was spent in proportion to the share of the runs raised to the power {SPENDING_POWER} (Kim and DeMets "
        "1987). The p-values and the intervals in the text and the tables are repeated ones, which hold at all looks "
        f"(Jennison and Turnbull 1989). Before the last look, equivalence also had to hold with one more run that "
        f"differed by {MISHAP} margins. The lead of an approach that stopped early tends to be overstated."
    )


def _rule_of(study: Study, is_alone: bool) -> str | None:
    designs = [looks for pair, _ in study.pairs() if len(looks := study.looks_of(pair)) > 1]
    rule = study.stopping_rule
    if not (designs and rule):
        return None
    scope = f" for {listed(study.manifest.experiment.approaches)}" if study.manifest and not is_alone else ""
    when = ", or after ".join(f"{listed(looks)} runs" for looks in dict.fromkeys(designs))
    if not rule.reference:
        return f"The design was group-sequential, with looks after {when}."
    return (
        f"The design was group-sequential{scope}. On each dataset, each approach was compared with "
        f"{rule.reference} after {when}. It got no more runs once it was better, worse, or equivalent within a "
        f"margin of {rule.margin:g}, and {rule.reference} stopped with the last of them. These "
        "comparisons were corrected as a family of their own."
    )


def redesign(study: Study) -> Iterator[str]:
    if study.manifest and study.manifest.redesigned:
        yield (
            "The stopping rule, or its runs, margin, reference or approaches, changed after some scores were known. "
            "If those scores prompted the change, a false verdict is likelier than the stated 5%."
        )


def stops_table(study: Study) -> Table:
    stops = [each for part in study.sources for each in stops_of_study(part).stopped.items()]
    rows = [(*pair.split("/"), *each) for pair, stopped in stops for each in stopped.items()]
    note = "The others go on to the experiment's most runs. The table against the reference gives each verdict."
    return Table(
        "stops", "The approaches that stopped early", note, pd.DataFrame(rows, columns=[*PAIR, "approach", "runs"])
    )
