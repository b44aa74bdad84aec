"""`learned` on the plain CNN.

Every approach gets 48 evaluations for 12 epochs, and there are 10 paired runs on each dataset. MNIST and CIFAR-100 are
held out as above. They have 2,000 images, and like the fruit they are reduced to 16 pixels. So a network trains on at
most 600 images. The tables are read like the first and the third above.
"""

from pathlib import Path

from .contest import RIVALS, Contest, accuracies, fruit, leads, ten_classes_of_cifar100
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
    return "\n\n".join([accuracies(results, approaches), leads(results, "learned", list(RIVALS))])
