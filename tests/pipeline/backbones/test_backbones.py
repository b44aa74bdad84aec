import numpy as np
import pytest
import torch
import torchvision
from safetensors.torch import save_file

from onmar.pipeline.backbones import WIDTHS, BackboneSettings
from onmar.pipeline.backbones.bn_inception import BLOCKS, BnInception
from onmar.pipeline.backbones.extractor import luv
from onmar.pipeline.backbones.networks import Backbone, load_backbone
from onmar.pipeline.backbones.weights import are_random, cached_weights
from onmar.pipeline.common.errors import InputError


@pytest.mark.parametrize("name", WIDTHS)
def test_a_backbone_runs_forward_and_backward(name):
    backbone = Backbone(name).train()
    features = backbone(torch.randint(256, (2, 77, 77, 3), dtype=torch.uint8))
    assert features.shape == (2, WIDTHS[name])
    features.square().mean().backward()
    assert all(weight.grad.isfinite().all() for weight in backbone.parameters())
    assert next(backbone.parameters()).grad.any()


def test_bn_inceptions_layers_have_the_shapes_of_its_paper():
    network, shapes = BnInception().eval(), {}
    images = network.stem(torch.zeros(1, 3, 224, 224))
    assert images.shape[1:] == (192, 28, 28)
    for block in BLOCKS:
        images = network.block(block, images)
        shapes[block] = images.shape[1], images.shape[2]
    # The paper's column of output sizes says 576, 576 and 1024 for 4c to 4e, but its own filters add up to these.
    assert shapes == {
        **{"3a": (256, 28), "3b": (320, 28), "3c": (576, 14), "4a": (576, 14), "4b": (576, 14)},
        **{"4c": (608, 14), "4d": (608, 14), "4e": (1056, 7), "5a": (1024, 7), "5b": (1024, 7)},
    }
    assert sum(weight.numel() for weight in network.parameters()) + 1024 * 1000 + 1000 == 11_295_240


def test_weights_come_from_either_kind_of_file_and_give_torchvisions_features(tmp_path):
    theirs = torchvision.models.resnet18().eval()
    save_file(theirs.state_dict(), tmp_path / "a.safetensors")
    torch.save(
        {"state_dict": {f"module.{name}": value for name, value in theirs.state_dict().items()}}, tmp_path / "b.pth"
    )
    cached = cached_weights("resnet18", str(tmp_path / "a.safetensors"))
    assert cached == cached_weights("resnet18", str(tmp_path / "b.pth")) and not are_random(cached)
    frames, theirs.fc = torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8), torch.nn.Identity()
    expected = theirs(
        torchvision.models.ResNet18_Weights.DEFAULT.transforms(crop_size=64, resize_size=64)(frames.permute(0, 3, 1, 2))
    )
    assert torch.allclose(load_backbone("resnet18", cached)(frames), expected, atol=1e-3)
    with pytest.raises(InputError, match="is not a mobilenet_v2"):
        cached_weights("mobilenet_v2", str(tmp_path / "b.pth"))
    torch.save(torchvision.models.resnet34().state_dict(), tmp_path / "deeper.pt")
    with pytest.raises(InputError, match="it also has"):
        cached_weights("resnet18", str(tmp_path / "deeper.pt"))


def test_missing_weights_name_the_cure_and_pickled_code_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Set weights\.bn_inception to a file"):
        cached_weights("bn_inception", None)
    torch.save(torch.nn.Linear(1, 1), tmp_path / "model.pt")
    with pytest.raises(InputError, match="more than plain tensors"):
        cached_weights("resnet18", str(tmp_path / "model.pt"))


def test_luv_of_white_red_and_black():
    found = luv(np.array([[255, 255, 255], [255, 0, 0], [0, 0, 0]]))
    assert found == pytest.approx(np.array([[100, 0, 0], [53.24, 175.01, 37.76], [0, 0, 0]]), abs=0.05)


def test_inception_sees_299_pixels_unless_a_size_is_given():
    def size(**keys):
        settings = BackboneSettings(datasets=["digits"], backbones=["inception_v3", "resnet18"], **keys)
        stored = BackboneSettings.model_validate(settings.model_dump(exclude={"theta_p_relative"}))
        assert stored.resized_for("inception_v3") == settings.resized_for("inception_v3")
        assert settings.resized_for("resnet18") is None
        return settings.resized_for("inception_v3") or settings.input_size

    assert size() == torchvision.models.Inception_V3_Weights.DEFAULT.transforms().crop_size[0] == 299
    assert [size(input_size=224), size(inception_size=224), size(input_size=32, inception_size=80)] == [224, 224, 80]
    backbone, seen = Backbone("inception_v3", 90), []
    backbone.network.register_forward_pre_hook(lambda _, images: seen.append(images[0].shape))
    backbone(torch.zeros(1, 32, 32, 3, dtype=torch.uint8))
    assert seen == [(1, 3, 90, 90)]
