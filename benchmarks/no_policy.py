"""`learned` where no policy ships.

Here `learned` has only each run's own evaluations. It and `frugal` have the default budget. The modern CNN trains for 8
epochs, on digits and on the fruit at 16 pixels. Video has 20 epochs and ResNet-18, on 90 clips of UCF-101, of which
each run tests only 9. All of it is development data. The differences are in points, with paired 95% intervals.
"""

from pathlib import Path

from .contest import Contest, fruit, lead
from .harness import shared_data, table

_VIDEO = 'timesteps = 20, backbones = ["resnet18"], weights = { resnet18 = "timm/resnet18.a1_in1k" }'
_APPROACHES = {name: f'approach = "{name}"' for name in ("learned", "frugal")}


def measure(scratch: Path) -> str:
    contests = {
        "modern CNN": Contest("cnn", 'timesteps = 8, training = "modern"', {"digits": "", "fruit": fruit()}, 15),
        "video": Contest("video", _VIDEO, {"ucf101": f'path = "{shared_data("ucf101")}"'}, 30),
    }
    rows = []
    for title, contest in contests.items():
        for dataset, test in contest.results(_APPROACHES, scratch).test.groupby("dataset"):
            means = (f"{100 * test[name].mean():.1f}" for name in _APPROACHES)
            rows.append([f"{title}, {dataset}", contest.runs, *means, lead(test.learned - test.frugal)])
    return table(["", "runs", "`learned`", "`frugal`", "difference"], rows)
