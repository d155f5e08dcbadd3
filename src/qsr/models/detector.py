"""Boxes around the common kinds of object."""

from dataclasses import dataclass

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Image
from qsr.models.runtime import load_network, network_config, uses_cuda
from qsr.models.settings import ModelSettings

_PIXELS = 480 * 640
_LEAST_SCORE = 0.8


@dataclass(frozen=True)
class Detection:
    label: str
    score: float
    box: Floats
    """Left, top, right, bottom, as fractions of the image."""


class Detector:
    def __init__(self, settings: ModelSettings) -> None:
        self._network = load_network("detector", settings.detector, settings)
        self._labels = network_config(settings.detector, settings)["id2label"]
        # CUDA loads its kernels on first use, which would hold up the first frame.
        if settings.url or uses_cuda(settings):
            self.detect(np.zeros((480, 640, 3), np.uint8))

    def detect(self, image: Image, quarter_turns: int = 0) -> list[Detection]:
        """What an RGB image shows, surest first. `quarter_turns` of `numpy.rot90` make it upright."""
        image = np.ascontiguousarray(np.rot90(image, quarter_turns))
        scale = np.sqrt(_PIXELS / (image.shape[0] * image.shape[1]))
        shrinking = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        scores, boxes = self._network(
            cv2.resize(image, None, fx=scale, fy=scale, interpolation=shrinking)[None]
        )
        corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2]).clip(0, 1)
        for _ in range(quarter_turns):
            corners = corners[:, [3, 0, 1, 2]] * [-1, 1, -1, 1] + [1, 0, 1, 0]
        best = scores.max(axis=1)
        return [
            Detection(self._labels[str(scores[i].argmax())], float(best[i]), corners[i])
            for i in np.argsort(-best)
            if best[i] >= _LEAST_SCORE
        ]
