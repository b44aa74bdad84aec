"""torch.cuda is imitated here. No test has run on a real GPU."""

import pytest
import torch

from onmar.pipeline import InputError
from onmar.pipeline.common.devices import device_named


@pytest.fixture
def two_cards(monkeypatch):
    chosen = [0]
    monkeypatch.setattr("os.environ", {})
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: chosen[-1])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: (8, 0))
    monkeypatch.setattr(torch.__config__, "show", lambda: "code=sm_75;code=sm_90")
    yield
    torch.use_deterministic_algorithms(False)


def test_workers_take_the_cards_in_turn_with_repeatable_algorithms(two_cards, monkeypatch):
    cards = []
    for worker in range(4):
        monkeypatch.setenv("ONMAR_WORKER", str(worker))
        cards.append(device_named("cuda").index)
    assert cards == [0, 1, 0, 1] and torch.are_deterministic_algorithms_enabled()


def test_a_card_that_is_too_old_is_named_with_the_cure(two_cards, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: (7, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "Tesla V100")
    with pytest.raises(InputError, match=r"Tesla V100.*CUDA 12\.6"):
        device_named("cuda")
