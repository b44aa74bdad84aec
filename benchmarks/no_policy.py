"""`learned` where no policy ships.

Both approaches design the video classifier with the default budget, 20 epochs and ResNet-18. The data is 90 clips of
UCF-101, which are development data, and each of the 30 runs tests only 9.
"""

from pathlib import Path

from .contest import Contest, lead
from .harness import shared_data, table

_VIDEO = 'timesteps = 20, backbones = ["resnet18"], weights = { resnet18 = "timm/resnet18.a1_in1k" }'
_APPROACHES = {name: f'approach = "{name}"' for name in ("learned", "frugal")}


def measure(scratch: Path) -> str:
    contest = Contest("video", _VIDEO, {"ucf101": f'path = "{shared_data("ucf101")}"'}, 30)
    test = contest.results(_APPROACHES, scratch).test
    means = [f"{100 * test[name].mean():.1f}" for name in _APPROACHES]
    return table(["`learned`", "`frugal`", "difference"], [[*means, lead(test.learned - test.frugal)]])
