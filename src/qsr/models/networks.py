"""The pretrained networks as torch modules with plain tensors in and out, for CUDA and for export."""

import re
from collections.abc import Callable
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import (
    DetrConfig,
    DetrForObjectDetection,
    ResNetConfig,
    SiglipTextModel,
    SiglipVisionModel,
)

from qsr.errors import ModelError
from qsr.models.hub import model_file


class ImageTower(nn.Module):
    """(1, H, W, 3) uint8 RGB and (K, patches) attention offsets to K embeddings of that one image."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model: Any = SiglipVisionModel.from_pretrained(name, attn_implementation="eager")

    def forward(self, image: Tensor, focus: Tensor) -> tuple[Tensor]:
        model, head = self.model, self.model.head
        pixels = image.permute(0, 3, 1, 2).to(focus.dtype) / 127.5 - 1
        patches = model.embeddings(pixels, interpolate_pos_encoding=True)
        patches = model.post_layernorm(model.encoder(inputs_embeds=patches).last_hidden_state)[0]
        # SigLIP's pooling head, written out so that its attention can be drawn to the object's patches.
        attention = head.attention
        weights, biases = attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3)
        query, keys, values = (
            nn.functional.linear(x, w, b).view(-1, attention.num_heads, attention.head_dim).transpose(0, 1)
            for x, w, b in zip((head.probe[0], patches, patches), weights, biases, strict=True)
        )
        scores = query @ keys.transpose(1, 2) * attention.head_dim**-0.5 + focus
        pooled = attention.out_proj((scores.softmax(-1) @ values).transpose(0, 1).flatten(1))
        return (pooled + head.mlp(head.layernorm(pooled)),)


class TextTower(nn.Module):
    """(N, tokens) ids to N embeddings."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = SiglipTextModel.from_pretrained(name, attn_implementation="eager")

    def forward(self, ids: Tensor) -> tuple[Tensor]:
        return (self.model(input_ids=ids).pooler_output,)


class BoxDetector(nn.Module):
    """(1, H, W, 3) uint8 RGB to class probabilities and centre-size boxes in fractions of the image."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = _load_detr(name)
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]))
        self.register_buffer("deviation", 255 * torch.tensor([0.229, 0.224, 0.225]))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        found = self.model(pixel_values=((image - self.mean) / self.deviation).permute(0, 3, 1, 2))
        return found.logits[0].softmax(-1)[:, :-1], found.pred_boxes[0]


def _load_detr(name: str) -> nn.Module:
    """DETR on transformers' own ResNet: the published one wants timm, whose torchvision pins torch."""
    config: Any = DetrConfig.from_pretrained(name)
    if getattr(config.backbone_config, "backbone", None) == "resnet50":
        config.backbone_config = ResNetConfig.from_dict({"out_features": ["stage4"]})
    weights = {_resnet_key(k): v for k, v in load_file(model_file(name, "model.safetensors")).items()}
    loaded: Any = DetrForObjectDetection.from_pretrained(
        None, config=config, state_dict=weights, attn_implementation="eager", output_loading_info=True
    )
    model: nn.Module = loaded[0]
    if loaded[1]["missing_keys"]:
        raise ModelError(f"{name} is not a DETR model: it lacks {min(loaded[1]['missing_keys'])}")
    return model


def _resnet_key(key: str) -> str:
    kinds = {"conv": "convolution", "bn": "normalization", "0": "convolution", "1": "normalization"}
    renames: dict[str, Callable[[re.Match[str]], str]] = {
        r"model\.(conv|bn)1\.": lambda m: f"model.embedder.embedder.{kinds[m[1]]}.",
        r"model\.layer(\d)\.": lambda m: f"model.encoder.stages.{int(m[1]) - 1}.layers.",
        r"\.(conv|bn)(\d)\.": lambda m: f".layer.{int(m[2]) - 1}.{kinds[m[1]]}.",
        r"\.downsample\.(\d)\.": lambda m: f".shortcut.{kinds[m[1]]}.",
    }
    for pattern, rename in renames.items():
        key = re.sub(pattern, rename, key)
    return key


NETWORKS: dict[str, Callable[[str], nn.Module]] = {
    "image": ImageTower,
    "text": TextTower,
    "detector": BoxDetector,
}
