"""`learned` on the plain CNN.

Every approach gets 48 evaluations for 12 epochs, and there are 10 runs on each dataset. Digits and the fruit are
development data, and 2,000 images each of MNIST and ten classes of CIFAR-100 are held out. Images have at most 16
pixels, and a network trains on at most 600. The intervals are corrected for the number of rows.
"""

from pathlib import Path

from .contest import RIVALS, Contest, fruit, leads, ten_classes_of_cifar100
from .harness import whole_data


def contest(scratch: Path) -> Contest:
    datasets = {
        "digits": "",
        "fruit": fruit(),
        "mnist": f'path = "{whole_data("mnist") / "test"}", limit = 2000, image_size = 16',
        "cifar100": f'path = "{ten_classes_of_cifar100(scratch)}", limit = 2000, image_size = 16',
    }
    return Contest("cnn", "timesteps = 12, budget = 48", datasets, 10)


def measure(scratch: Path) -> str:
    approaches = {"learned": 'approach = "learned"'} | RIVALS
    results = contest(scratch).results(approaches, scratch)
    return leads(results, "learned", list(RIVALS))
