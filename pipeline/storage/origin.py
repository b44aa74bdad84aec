"""What a stored file belongs to. Each one carries this, so that none is taken for the result of other settings."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..config.settings import SOURCE_KEYS
from ..experiment.grid import Setup
from ..experiment.problem import Prepared
from .data_changes import advice_on, data_change


class DamagedFile(Exception):
    """Its bytes could be read, and they are not what was written. The message names the file."""


@dataclass(frozen=True)
class Origin:
    setup: Setup
    prepared: Prepared | None  # None while the data is still to be prepared.
    digests: dict[str, str]  # As in the manifest. Another version of a plug-in is not among the changes.

    def text(self) -> str:
        assert self.prepared
        return json.dumps(
            {"setup": self.setup.as_record(), "prepared": self.prepared.as_record(), "digests": self.digests}
        )

    def changes(self, newer: "Origin", unread: frozenset[str]) -> Iterator[str]:
        """Those that would alter the scores of an approach that reads all settings but the `unread` ones."""
        if self.setup.variant_of != newer.setup.variant_of:
            yield f"approach was {_shown(self.setup.variant_of)} and is now {_shown(newer.setup.variant_of)}"
        old, new = _flat(self.setup), _flat(newer.setup)
        for key in sorted((old.keys() | new.keys()) - SOURCE_KEYS - unread):
            if old.get(key) != new.get(key):
                yield f"{key} was {_shown(old.get(key))} and is now {_shown(new.get(key))}{advice_on(key, old)}"
        if self.prepared and newer.prepared:
            yield from _changes_of_data(self.prepared, newer.prepared)


@lru_cache(maxsize=256)
def parse_origin(pair: str, text: str) -> Origin | None:
    """None for a file of format 1, which does not say."""
    if not text:
        return None
    record = json.loads(text)
    return Origin(Setup.from_record(pair, record["setup"]), Prepared.from_record(record["prepared"]), record["digests"])


def _changes_of_data(before: Prepared, after: Prepared) -> Iterator[str]:
    if before.fingerprint != after.fingerprint:
        yield data_change(before, after)
    for backbone, file in before.weights.items():
        if Path(file).name != Path(after.weights.get(backbone, file)).name:
            yield f"the weights of {backbone} have changed"
    if before.policy and after.policy and before.policy.fingerprint != after.policy.fingerprint:
        yield f"the policy's fingerprint was {before.policy.fingerprint} and is now {after.policy.fingerprint}"


def _flat(setup: Setup) -> dict[str, Any]:
    record = setup.as_record()
    own_metric = {f"the metric's {key}": record.get("metric", {}).get(key) for key in ("better", "needs")}
    return {"seed": record["seed"], **record["settings"], **record["data"], **own_metric}


def _shown(value: object) -> str:
    return "not set" if value is None else json.dumps(value)
