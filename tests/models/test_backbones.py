"""Backbones of each library, from local folders with random weights."""

import json
import shutil

import open_clip
import pytest
import timm
import torch
import transformers
from safetensors.torch import load_file, save_file, save_model
from timm.layers import DropPath
from timm.models._hub import save_for_hf

from radscribe import InputError
from radscribe.models.backbones.backbone import Backbone, locate
from radscribe.models.backbones.interface import Extent
from radscribe.models.embeddings import SentenceEncoder
from radscribe.models.scorer.medclip import MedClip
from radscribe.training.noise import set_model_noise
from tests.workspaces import scorer_params

MEAN, STD = (0.2, 0.3, 0.4), (0.5, 0.6, 0.7)
PIXELS = torch.randint(256, (2, 64, 64), generator=torch.Generator().manual_seed(0)).byte()
NORMALISED = (PIXELS[:, None] / 255 - torch.tensor(MEAN)[:, None, None]) / torch.tensor(STD)[
    :, None, None
]
SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 32}


def from_timm(folder, name, **arguments):
    net = timm.create_model(name, pretrained_cfg_overlay={"mean": MEAN, "std": STD}, **arguments)
    save_for_hf(net, folder, model_args=arguments, safe_serialization=True)
    return net.eval()


def from_transformers(folder, config):
    net = transformers.AutoModel.from_config(config)
    net.save_pretrained(folder)
    statistics = {"image_mean": MEAN, "image_std": STD}
    (folder / "preprocessor_config.json").write_text(json.dumps(statistics))
    return net.eval()


def from_open_clip(folder, vision):
    words = {"vocab_size": 8, "width": 8, "heads": 1, "layers": 1}
    towers = {"embed_dim": 8, "vision_cfg": vision, "text_cfg": words}
    folder.mkdir(exist_ok=True)
    save_model(net := open_clip.CustomTextCLIP(**towers), folder / "open_clip_model.safetensors")
    config = {"model_cfg": towers, "preprocess_cfg": {"mean": MEAN, "std": STD}}
    (folder / "open_clip_config.json").write_text(json.dumps(config))
    return net.eval()


VIT = {"embed_dim": 16, "depth": 3, "num_heads": 2}
SWIN = {"embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1]}
MAKERS = {
    "timm resnet": lambda f: from_timm(f, "test_resnet", zero_init_last=False),
    "timm vit": lambda f: from_timm(f, "vit_tiny_patch16_224", **VIT),
    "timm swin": lambda f: from_timm(
        f, "swin_tiny_patch4_window7_224", embed_dim=8, depths=[1] * 4, num_heads=[1] * 4
    ),
    "dinov2": lambda f: from_transformers(f, transformers.Dinov2Config(**SMALL, patch_size=16)),
    "transformers vit": lambda f: from_transformers(f, transformers.ViTConfig(**SMALL)),
    "transformers swin": lambda f: from_transformers(
        f, transformers.SwinConfig(**SWIN, image_size=64, window_size=4)
    ),
    "transformers convnext": lambda f: from_transformers(
        f, transformers.ConvNextConfig(hidden_sizes=[8] * 4, depths=[1] * 4)
    ),
    "open_clip": lambda f: from_open_clip(
        f, {"layers": 2, "width": 16, "head_width": 8, "image_size": 32, "patch_size": 8}
    ),
    "open_clip with timm": lambda f: from_open_clip(
        f, {"timm_model_name": "test_vit", "image_size": 160, "timm_pool": ""}
    ),
}


def backward_steps(output):
    seen, waiting = set(), [output.grad_fn]
    while waiting:
        if (step := waiting.pop()) and step not in seen:
            seen.add(step)
            waiting += [earlier for earlier, _ in step.next_functions]
    return seen


def built(folder, size=64, blocks=None):
    config, weights = locate(str(folder), True, "backbone")
    return Backbone(config, Extent(size, 32, blocks), weights).eval()


@pytest.mark.parametrize("kind", MAKERS)
def test_a_backbone_gives_a_grid_trains_and_is_rebuilt_without_its_folder(tmp_path, kind):
    MAKERS[kind](tmp_path)
    config, weights = locate(str(tmp_path), True, "backbone")
    assert (config.mean, config.std) == (MEAN, STD)
    backbone, again = (Backbone(config, Extent(64, 32), weights).eval() for _ in range(2))
    features = backbone(PIXELS)
    assert features.shape[:2] == (2, backbone.channels)
    assert features.shape[2] == features.shape[3] > 1
    torch.testing.assert_close(again(PIXELS), features)
    features.square().sum().backward()
    assert any(w.grad is not None and w.grad.any() for w in backbone.parameters())
    assert not any("Bicubic" in step.name() for step in backward_steps(features))

    shutil.rmtree(tmp_path)
    rebuilt = Backbone(config, Extent(64, 32)).eval()
    rebuilt.load_state_dict(backbone.state_dict())
    torch.testing.assert_close(rebuilt(PIXELS), features)


def test_a_timm_backbone_gets_its_own_preprocessing(tmp_path):
    net = MAKERS["timm resnet"](tmp_path)
    config, weights = locate(f"local-dir:{tmp_path}", True, "backbone")
    ours = Backbone(config, Extent(64, 32), weights).eval()(PIXELS)
    torch.testing.assert_close(ours, net.forward_features(NORMALISED))


def test_a_transformers_backbone_gets_its_own_preprocessing_and_loses_its_class_token(tmp_path):
    net = MAKERS["dinov2"](tmp_path)
    config, weights = locate(str(tmp_path), True, "backbone")
    ours = Backbone(config, Extent(64, 32), weights).eval()(PIXELS)
    torch.testing.assert_close(ours.flatten(2).mT, net(NORMALISED).last_hidden_state[:, 1:])


def test_a_transformers_backbone_never_asks_the_hub_for_kernels(tmp_path):
    MAKERS["dinov2"](tmp_path)
    assert not built(tmp_path).train().stages[0].net.use_kernels


def test_a_vision_transformer_keeps_its_model_args_and_gets_stochastic_depth(tmp_path):
    MAKERS["timm vit"](tmp_path)
    config, weights = locate(str(tmp_path), True, "backbone")
    backbone = Backbone(config, Extent(64, 32, blocks=2), weights)
    set_model_noise(backbone, 0, 0.3)
    assert backbone.channels == 16
    assert [m.drop_prob for m in backbone.modules() if isinstance(m, DropPath)] == [0.3] * 4


def test_a_vision_transformer_scores_away_from_its_native_size(tmp_path):
    MAKERS["timm vit"](tmp_path)
    sizes = scorer_params(backbone=str(tmp_path), pretrained=True, image_size=48)
    scorer = MedClip.start(sizes).eval()
    batch = {"images": PIXELS, "present": torch.ones(2, 1, dtype=torch.bool)}
    scorer.save(tmp_path / "saved")
    reloaded = MedClip.load(tmp_path / "saved")
    torch.testing.assert_close(reloaded.encode_studies(batch), scorer.encode_studies(batch))


def test_blocks_of_a_network_without_any_are_refused():
    config, _ = locate("test_resnet", False, "backbone")
    with pytest.raises(InputError, match="blocks is only for plain vision transformers"):
        Backbone(config, Extent(64, 32, blocks=2))


@pytest.mark.parametrize("kind", ["timm resnet", "timm vit", "dinov2", "open_clip"])
@pytest.mark.parametrize("lost", [slice(None), slice(1)], ids=["all", "one"])
def test_no_tensor_starts_at_random_in_silence(tmp_path, kind, lost):
    MAKERS[kind](tmp_path)
    (file,) = tmp_path.glob("*.safetensors")
    tensors = {name: value.clone() for name, value in load_file(file).items()}
    for name in [n for n in sorted(tensors) if not n.startswith(("text", "logit"))][lost]:
        tensors[f"other.{name[::-1]}"] = tensors.pop(name)
    save_file(tensors, file, {"format": "pt"})
    with pytest.raises(InputError, match="do not fit its config"):
        built(tmp_path)


@pytest.mark.parametrize("kind", ["timm vit", "dinov2", "open_clip", "open_clip with timm"])
def test_more_blocks_than_a_model_has_are_refused(tmp_path, kind):
    MAKERS[kind](tmp_path)
    assert built(tmp_path, blocks=2).channels
    with pytest.raises(InputError, match=r"has only \d blocks"):
        built(tmp_path, blocks=12)


def test_an_open_clip_pickle_is_read_if_it_holds_only_tensors(tmp_path):
    net = MAKERS["open_clip with timm"](tmp_path)
    expected = built(tmp_path)(PIXELS)
    (tmp_path / "open_clip_model.safetensors").unlink()
    torch.save(net.state_dict(), tmp_path / "open_clip_pytorch_model.bin")
    torch.testing.assert_close(built(tmp_path)(PIXELS), expected)
    torch.save({"folder": tmp_path}, tmp_path / "open_clip_pytorch_model.bin")
    with pytest.raises(InputError, match="holds more than tensors"):
        built(tmp_path)


@pytest.mark.parametrize("size", [224, 448])
def test_rad_dinos_format_runs_below_its_own_518_pixels(tmp_path, size):
    config = transformers.Dinov2Config(**SMALL | {"image_size": 518}, patch_size=14)
    from_transformers(tmp_path, config)
    assert built(tmp_path, size)(PIXELS).shape == (2, 16, size // 14, size // 14)


def test_a_sentence_encoder_needs_its_tokenizer(tmp_path):
    transformers.BertModel(transformers.BertConfig(**SMALL, vocab_size=50)).save_pretrained(
        tmp_path
    )
    with pytest.raises(InputError, match="lacks its tokenizer"):
        next(SentenceEncoder(str(tmp_path)).embed(["No effusion."]))
