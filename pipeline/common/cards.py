"""The older NVIDIA cards that clusters still have, and whether a build of torch can use them."""

import re
from collections.abc import Sequence

from .formatting import some

# Compute capabilities, times ten, by the names that clusters give the cards.
_CAPABILITIES = {
    r"k20|k40|k80": 35,
    r"m40|m60": 52,
    r"p100": 60,
    r"p40|10[678]0(?:ti)?|titan[ _-]?xp?": 61,
    r"v100s?|titan[ _-]?v": 70,
}


def oldest_supported(build: str) -> int:
    """From the text of `torch.__config__.show()`. It is 0 for a build without CUDA."""
    return min(map(int, re.findall(r"code=sm_(\d+)", build)), default=0)


def unsupported_among(text: str, build: str) -> list[str]:
    """The cards that the text names, and that are too old for the build."""
    found = set()
    for names, capability in _CAPABILITIES.items():
        if capability < oldest_supported(build):
            found.update(re.findall(rf"(?<!\d)(?:{names})(?![a-z\d])", text.lower()))
    return sorted(found)


def too_old(cards: Sequence[str]) -> str:
    return (
        f"this build of torch cannot run on the {some(cards)}. Ask for a newer GPU in the site file, or install "
        "torch 2.14 or older in its build for CUDA 12.6, which supports cards from Maxwell on (see docs/cluster.md)"
    )
