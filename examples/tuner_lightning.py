"""Tuning a Lightning module. It needs `pip install lightning`."""

import logging
import warnings

import lightning
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from onmar.pipeline import Interval, Tuner

logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)  # Every epoch would print Lightning's greeting.
warnings.filterwarnings("ignore", module="lightning")
QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}
inputs, labels = map(torch.tensor, load_digits(return_X_y=True))
inputs = inputs.float() / 16
loader = DataLoader(TensorDataset(inputs[:1200], labels[:1200]), batch_size=200, shuffle=True)


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))
        self.optimiser = torch.optim.AdamW(self.parameters())

    def configure_optimizers(self):
        return self.optimiser  # A new one would forget its moments at every epoch.

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.network(batch[0]), batch[1])


def step(module, design):
    module.optimiser.param_groups[0].update(lr=design["rate"], weight_decay=design["decay"])
    lightning.Trainer(max_epochs=1, **QUIET).fit(module, loader)
    return module


@torch.no_grad()
def score(module):
    return module.training_step((inputs[1200:], labels[1200:]))


torch.manual_seed(0)
space = {"rate": Interval(1e-4, 0.3, log=True), "decay": Interval(1e-4, 1, log=True)}
tuner = Tuner(space, Classifier(), step, score, budget=45, start={"rate": 0.003, "decay": 0.01}, anneal="rate").run()
print(f"validation loss {tuner.score:.2f}")
