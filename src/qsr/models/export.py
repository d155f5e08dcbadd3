"""Converts a network to int8 ONNX. Run as a program, so that torch's memory goes back afterwards."""

import logging
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import transformers
from onnxruntime import quantization

from qsr.errors import ModelError
from qsr.geometry.arrays import Image
from qsr.models.hub import model_config
from qsr.models.networks import NETWORKS

# Seven-bit weights cannot overflow the 16-bit sums of x86 processors that lack VNNI.
_WEIGHTS = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}


def export(role: str, name: str, target: Path) -> None:
    inputs, varying = _signature(role, name)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch, torch.no_grad():
        source, result = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
        torch.onnx.export(
            NETWORKS[role](name).eval(),
            tuple(inputs.values()),
            source,
            input_names=list(inputs),
            dynamic_axes=varying,
            opset_version=17,
            dynamo=False,
        )
        if role == "detector":
            _quantize_convolutions(source)
            source.replace(result)
        else:
            quantization.quantize_dynamic(source, result, op_types_to_quantize=["MatMul"], **_WEIGHTS)
        result.replace(target)


def _signature(role: str, name: str) -> tuple[dict[str, torch.Tensor], dict[str, dict[int, str]]]:
    if role == "text":
        return {"ids": torch.ones(2, 64, dtype=torch.int64)}, {"ids": {0: "phrases"}}
    inputs = {"image": torch.zeros(1, 192, 256, 3, dtype=torch.uint8)}
    varying = {"image": {1: "height", 2: "width"}}
    if role == "image":
        patch = model_config(name)["vision_config"].get("patch_size", 16)
        inputs["focus"] = torch.zeros(2, (192 // patch) * (256 // patch))
        varying["focus"] = {0: "embeddings", 1: "patches"}
    return inputs, varying


def _quantize_convolutions(path: Path) -> None:
    """Convolutions are fast in int8 only with fixed ranges, which need sample images."""

    class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
        images = _dead_leaves()

        def get_next(self) -> dict[str, Any] | None:
            return next(({"image": image[None]} for image in self.images), None)

    quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
    quantization.quantize_static(
        path,
        path,
        Samples(),
        op_types_to_quantize=["Conv", "Relu", "MaxPool", "Add"],
        nodes_to_quantize=_backbone_nodes(path),
        activation_type=quantization.QuantType.QUInt8,
        **_WEIGHTS,
    )


def _backbone_nodes(path: Path) -> list[str]:
    import onnx

    return [node.name for node in onnx.load(path).graph.node if "/backbone/model/" in node.name]


def _dead_leaves() -> Iterator[Image]:
    """Overlapping shapes of all sizes have the contrast statistics of photographs, and need no licence."""
    random = np.random.default_rng(0)
    for _ in range(8):
        image = np.zeros((256, 320, 3), np.uint8)
        for radius in np.sort(3 / np.sqrt(random.uniform(1e-4, 1, 1500)))[::-1]:
            color = (random.uniform(0, 255) + random.normal(0, 30, 3)).tolist()
            box = (random.uniform(0, 320, 2).tolist(), (radius * random.uniform(0.3, 3, 2)).tolist(), 0.0)
            corners = cv2.boxPoints((box[0], box[1], random.uniform(0, 180))).astype(np.int32)
            cv2.fillConvexPoly(image, corners, color, cv2.LINE_AA)
        yield image


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        export(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
    except ModelError as error:
        sys.exit(str(error))
