"""Tuning a torch loop that has a warm-up scheduler, and a width that is chosen once."""

import torch
from sklearn.datasets import load_digits
from torch import nn

from onmar.pipeline import Interval, Tuner

inputs, labels = map(torch.tensor, load_digits(return_X_y=True))
inputs = inputs.float() / 16


def build(design):
    model = nn.Sequential(nn.Linear(64, design["width"]), nn.ReLU(), nn.Linear(design["width"], 10))
    optimiser = torch.optim.AdamW(model.parameters(), design["rate"])
    return model, optimiser, torch.optim.lr_scheduler.LambdaLR(optimiser, lambda batch: min(1, (batch + 1) / 10))


def step(state, design):
    model, optimiser, scheduler = state
    scheduler.base_lrs = [design["rate"]]  # The scheduler would overwrite a rate that you gave the optimiser.
    for batch in torch.randperm(1200).split(200):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs[batch]), labels[batch]).backward()
        optimiser.step()
        scheduler.step()
    return state


@torch.no_grad()
def score(state):
    outputs, truth = state[0](inputs[1200:]), labels[1200:]
    return {
        "loss": nn.functional.cross_entropy(outputs, truth),
        "accuracy": (outputs.argmax(1) == truth).float().mean(),
    }


space = {"rate": Interval(1e-4, 0.3, log=True), "width": [16, 32, 64]}
start = {"rate": 0.003, "width": 32}
tuner = Tuner(space, None, step, score, budget=45, start=start, anneal="rate", fixed=["width"], build=build).run()
print(f"validation loss {tuner.score:.2f} with a width of {tuner.schedule[0]['width']}")
