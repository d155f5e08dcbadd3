"""Masks for boxes and points, from a Segment Anything model."""

from typing import Any

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn.functional import interpolate

from qsr.errors import ModelError
from qsr.geometry.arrays import Floats, Image, Mask
from qsr.models.hub import model_config, model_file
from qsr.models.runtime import uses_cuda
from qsr.models.settings import ModelSettings

_SIDE = 512
"""Half of what SAM was trained on, and so under a quarter of the work."""
_MEAN, _SPREAD = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)
_GRID, _BATCH = 12, 24
_LEAST_SCORE, _LEAST_STABILITY = 0.8, 0.85


class Segmenter:
    """Masks have the picture's proportions, and 256 pixels on the longer side."""

    def __init__(self, name: str, settings: ModelSettings) -> None:
        torch.set_num_threads(settings.thread_count)
        self._device = "cuda" if uses_cuda(settings) else "cpu"
        self._model = _load(name).to(self._device)

    @torch.inference_mode()
    def in_boxes(self, picture: Image, boxes: Floats) -> list[Mask]:
        """One for each of (N, 4) left, top, right, bottom, as fractions of the picture."""
        features, size = self._encode(picture)
        prompts = torch.tensor(boxes * np.tile(size, 2), dtype=torch.float32, device=self._device)
        found = self._model(image_embeddings=features, input_boxes=prompts[None], multimask_output=False)
        return _masks(found.pred_masks[0, :, 0], size)

    @torch.inference_mode()
    def everything(self, picture: Image) -> list[Mask]:
        """The confident masks under a grid of points, surest first. Many of them overlap."""
        features, size = self._encode(picture)
        grid = (np.mgrid[:_GRID, :_GRID].reshape(2, -1).T + 0.5) / _GRID * size
        masks, scores = [], []
        for points in torch.split(torch.tensor(grid, dtype=torch.float32, device=self._device), _BATCH):
            found = self._model(image_embeddings=features, input_points=points[None, :, None])
            logits, score = found.pred_masks[0].flatten(0, 1), found.iou_scores.flatten()
            stability = (logits > 1).sum((1, 2)) / (logits > -1).sum((1, 2)).clamp(min=1)
            good = (score > _LEAST_SCORE) & (stability > _LEAST_STABILITY)
            masks += _masks(logits[good], size)
            scores += score[good].tolist()
        return [masks[index] for index in np.argsort(scores)[::-1]]

    def _encode(self, picture: Image) -> tuple[torch.Tensor, tuple[int, int]]:
        width, height = (max(round(side * _SIDE / max(picture.shape)), 2) for side in picture.shape[1::-1])
        padded = np.zeros((_SIDE, _SIDE, 3), np.float32)
        small = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
        padded[:height, :width] = (small - _MEAN) / _SPREAD
        pixels = torch.from_numpy(padded).permute(2, 0, 1)[None].to(self._device)
        return self._model.get_image_embeddings(pixels), (width, height)


def _masks(logits: torch.Tensor, size: tuple[int, int]) -> list[Mask]:
    larger = interpolate(logits[:, None], _SIDE // 2, mode="bilinear")[:, 0]
    return list((larger[:, : size[1] // 2, : size[0] // 2] > 0).cpu().numpy())


def _load(name: str) -> Any:
    import transformers

    library: Any = transformers
    if (config := model_config(name)).get("model_type") != "sam":
        raise ModelError(f"{name} is not a SAM model, such as facebook/sam-vit-base")
    for part in ("vision_config", "prompt_encoder_config"):
        config[part] = config.get(part, {}) | {"image_size": _SIDE}
    config["prompt_encoder_config"].pop("image_embedding_size", None)
    model = library.SamModel(library.SamConfig.from_dict(config)).eval()
    weights = load_file(model_file(name, "model.safetensors"))
    shared = weights["shared_image_embedding.positional_embedding"]
    weights.setdefault("prompt_encoder.shared_embedding.positional_embedding", shared)
    model.load_state_dict({key: _fitted(weights[key], own.shape) for key, own in model.state_dict().items()})
    return model


def _fitted(weight: torch.Tensor, shape: torch.Size) -> torch.Tensor:
    """Tables of positions, absolute (1, H, W, C) or relative (N, C), are resampled to the smaller size."""
    if weight.shape == shape:
        return weight
    if weight.ndim == 2:
        return interpolate(weight.T[None], shape[0], mode="linear", align_corners=True)[0].T
    return interpolate(weight.permute(0, 3, 1, 2), shape[1:3], mode="bicubic").permute(0, 2, 3, 1)
