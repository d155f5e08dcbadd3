"""The pretrained networks as torch modules with plain tensors in and out, for CUDA and for export."""

import re
from collections.abc import Callable
from typing import Any

import torch
import transformers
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
from qsr.models.hub import model_config, model_file


class ImageTower(nn.Module):
    """(1, H, W, 3) uint8 RGB and (K, patches) attention offsets to K embeddings of that one image."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = _load(SiglipVisionModel, name, f"{name} is not a SigLIP model")

    def forward(self, image: Tensor, focus: Tensor) -> tuple[Tensor]:
        return (self._pool(self._patches(image)[0], focus),)

    def _patches(self, images: Tensor) -> Any:
        model, pixels = self.model, images.permute(0, 3, 1, 2).float() / 127.5 - 1
        patches = model.embeddings(pixels, interpolate_pos_encoding=True)
        return model.post_layernorm(model.encoder(inputs_embeds=patches).last_hidden_state)

    def _pool(self, patches: Tensor, focus: Tensor) -> Any:
        """SigLIP's pooling head, written out so that its attention can be drawn to the object's patches."""
        head, attention = self.model.head, self.model.head.attention
        weights, biases = attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3)
        query, keys, values = (
            nn.functional.linear(x, w, b).view(-1, attention.num_heads, attention.head_dim).transpose(0, 1)
            for x, w, b in zip((head.probe[0], patches, patches), weights, biases, strict=True)
        )
        scores = query @ keys.transpose(1, 2) * attention.head_dim**-0.5 + focus
        pooled = attention.out_proj((scores.softmax(-1) @ values).transpose(0, 1).flatten(1))
        return pooled + head.mlp(head.layernorm(pooled))


class BatchedImageTower(ImageTower):
    """(N, H, W, 3) and (N, K, patches) to (N, K) embeddings, for a GPU, which one picture leaves idle."""

    def forward(self, image: Tensor, focus: Tensor) -> tuple[Tensor]:
        return (torch.stack([self._pool(*pair) for pair in zip(self._patches(image), focus, strict=True)]),)


class TextTower(nn.Module):
    """(N, tokens) ids to N embeddings."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = _load(SiglipTextModel, name, f"{name} is not a SigLIP model")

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


def _load_detr(name: str) -> Any:
    """DETR on transformers' own ResNet: the published one wants timm, whose torchvision pins torch."""
    config: Any = DetrConfig.from_dict(model_config(name))
    if getattr(config.backbone_config, "backbone", None) == "resnet50":
        config.backbone_config = ResNetConfig.from_dict({"out_features": ["stage4"]})
    weights = {_resnet_key(k): v for k, v in load_file(model_file(name, "model.safetensors")).items()}
    return _load(
        DetrForObjectDetection, None, f"{name} is not a DETR model", config=config, state_dict=weights
    )


def _load(kind: Any, name: str | None, refusal: str, **options: Any) -> Any:
    """Quietly, since a tower leaves the other's weights unused and transformers would list them all."""
    if name:  # Given a hub name, transformers asks the hub at every start, and offline it retries for long.
        model_file(name, "model.safetensors")
        name = str(model_file(name, "config.json").parent)
    chatter: Any = transformers.logging
    verbosity, bars = chatter.get_verbosity(), chatter.is_progress_bar_enabled()
    chatter.set_verbosity_error()
    chatter.disable_progress_bar()
    try:
        model, report = kind.from_pretrained(
            name, attn_implementation="eager", output_loading_info=True, **options
        )
    finally:
        chatter.set_verbosity(verbosity)
        if bars:
            chatter.enable_progress_bar()
    if report["missing_keys"]:
        raise ModelError(f"{refusal}: it lacks {min(report['missing_keys'])}")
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
    "images": BatchedImageTower,
    "text": TextTower,
    "detector": BoxDetector,
}
