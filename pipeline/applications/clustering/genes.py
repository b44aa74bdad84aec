"""The chromosome, and which of its genes a timestep reads."""

from ...engine.space import Design
from .addition import ADDITIONS, USE_DISTANCE
from .creation import CREATIONS
from .distances import DISTANCES
from .features import FEATURES
from .initialisation import INITIALISATIONS
from .membership import MEMBERSHIPS, STOPPING
from .restructuring import MERGINGS, REMOVALS, SPLITTINGS

GENES: dict[str, tuple[str, ...]] = {
    "features": FEATURES,
    "distance": tuple(DISTANCES),
    "initialisation": tuple(INITIALISATIONS),
    "creation": tuple(CREATIONS),
    "addition": tuple(ADDITIONS),
    "removal": tuple(REMOVALS),
    "merging": tuple(MERGINGS),
    "splitting": tuple(SPLITTINGS),
    "membership": tuple(MEMBERSHIPS),
    "stopping": tuple(STOPPING),
    "step": ("creation", "addition", "removal", "merging", "splitting"),  # Each names the gene that it applies.
}


def effective(design: Design, first: bool) -> Design:
    step = design["step"]
    read = {"features", "addition", "membership", "stopping", "step", step}
    measures = (
        step in ("creation", "removal")
        or (step == "merging" and design[step] == "nearest")
        or (step == "splitting" and design[step].endswith("widest"))
    )
    if first or measures or design["addition"] in USE_DISTANCE:
        read.add("distance")
    if first:
        read.add("initialisation")
    return {gene: design[gene] for gene in GENES if gene in read}
