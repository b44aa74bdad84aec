"""An ordinary torch training loop, whose learning rate, weight decay and noise are tuned while it runs."""

import torch
from sklearn.datasets import load_digits
from torch import nn

from onmar.pipeline import Interval, Tuner

torch.manual_seed(0)
inputs, labels = map(torch.tensor, load_digits(return_X_y=True))
inputs = inputs.float() / 16
train, validation, test = torch.randperm(len(labels)).split([1000, 400, 397])
model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
optimiser = torch.optim.AdamW(model.parameters())


def epoch(state, design):
    model, optimiser = state  # These are copies, so use them and not the originals.
    optimiser.param_groups[0].update(lr=design["rate"], weight_decay=design["decay"])
    for batch in train[torch.randperm(len(train))].split(64):
        noisy = inputs[batch] + design["noise"] * torch.randn(len(batch), 64)
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(noisy), labels[batch]).backward()
        optimiser.step()
    return model, optimiser


@torch.no_grad()
def validation_loss(state):
    return nn.functional.cross_entropy(state[0](inputs[validation]), labels[validation])


space = {"rate": Interval(1e-4, 0.1, log=True), "decay": Interval(1e-4, 1, log=True), "noise": [0, 0.1, 0.2, 0.4]}
usual = {"rate": 0.001, "decay": 0.01, "noise": 0}
tuner = Tuner(space, (model, optimiser), epoch, validation_loss, budget=90, start=usual, anneal="rate").run()
model, optimiser = tuner.state

accuracy = (model(inputs[test]).argmax(1) == labels[test]).float().mean()
print(f"validation loss {tuner.score:.2f}, test accuracy {accuracy:.2f}")
