"""Tuning a Hugging Face model. It needs `pip install transformers`, and downloads nothing."""

import torch
from sklearn.datasets import load_diabetes, load_digits, load_wine
from transformers import AutoModelForCausalLM, LlamaConfig

from onmar.pipeline import Interval, Tuner

text = " ".join(" ".join(load().DESCR.split()) for load in (load_diabetes, load_digits, load_wine))
pieces = torch.tensor(list(text.encode("ascii", "replace"))).unfold(0, 16, 16)
train, validation = pieces[torch.arange(len(pieces)) % 5 > 0], pieces[::5]
config = LlamaConfig(vocab_size=128, hidden_size=32, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2)


def build(design):
    model = AutoModelForCausalLM.from_config(config)  # Or from_pretrained(name).
    return model, torch.optim.AdamW(model.parameters())


def step(state, design):
    model, optimiser = state
    optimiser.param_groups[0].update(lr=design["rate"], weight_decay=design["decay"])
    for batch in train[torch.randperm(len(train))[:64]].split(16):
        model.train()(input_ids=batch, labels=batch).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return state


@torch.no_grad()
def score(state):
    return state[0].eval()(input_ids=validation, labels=validation).loss


space = {"rate": Interval(1e-5, 0.1, log=True), "decay": Interval(1e-4, 1, log=True)}
start = {"rate": 0.001, "decay": 0.01}
tuner = Tuner(space, None, step, score, budget=45, start=start, anneal="rate", build=build, max_states=3).run()
print(f"validation loss {tuner.score:.2f}")
