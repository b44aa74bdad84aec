"""A small torch network as an application. onmar saves and loads its state by itself."""

import copy

import torch
from torch import nn

from onmar.pipeline import Application, Chromosome, Diverged, Interval


class Net(Application):
    space = Chromosome({"rate": Interval(1e-4, 0.1, log=True), "dropout": [0.0, 0.2, 0.5]})

    def __init__(self, settings, fold, rng):
        super().__init__(settings, fold, rng)
        self.inputs = {part: torch.tensor(fold.table(part).to_numpy() / 255).float() for part in fold.rows}
        self.seed = int(rng.integers(2**31))

    def start(self):
        torch.manual_seed(self.seed)
        width = self.inputs["train"].shape[1]
        model = nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Dropout(), nn.Linear(64, self.fold.classes))
        return model.eval(), torch.optim.Adam(model.parameters())

    def step(self, state, design, rng):
        torch.manual_seed(int(rng.integers(2**31)))
        model, optimiser = copy.deepcopy(state)
        model[2].p, optimiser.param_groups[0]["lr"] = design["dropout"], design["rate"]
        inputs, labels = self.inputs["train"], torch.tensor(self.fold.labels("train"))
        model.train()
        for batch in torch.randperm(len(labels)).split(32):
            loss = nn.functional.cross_entropy(model(inputs[batch]), labels[batch])
            if not loss.isfinite():
                raise Diverged
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
        return model.eval(), optimiser

    @torch.no_grad()
    def predict(self, state, part):
        return state[0](self.inputs[part]).argmax(1).numpy()
