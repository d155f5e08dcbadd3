"""Half precision on CUDA against full precision on the CPU. With `-s`, it prints the errors and the times."""

import shutil
import time

import cv2
import numpy as np
import pytest

from qsr.errors import ModelError
from qsr.models.detector import Detector
from qsr.models.embedder import Embedder
from qsr.models.hub import model_file
from qsr.models.runtime import load_network, torch_network, uses_cuda
from qsr.models.settings import ModelSettings
from qsr.models.vectors import unit

pytestmark = pytest.mark.skipif(
    not uses_cuda(ModelSettings()), reason="needs an NVIDIA GPU and a CUDA build of torch"
)
PUBLISHED = ModelSettings()


def random_models(folder):
    """The published architectures at full size, for a computer that has their small files and no more."""
    import torch
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig, SiglipConfig, SiglipModel

    torch.manual_seed(0)
    SiglipModel(SiglipConfig.from_pretrained(PUBLISHED.embedder)).save_pretrained(folder / "siglip")
    config = DetrConfig.from_pretrained(PUBLISHED.detector)
    config.backbone_config = ResNetConfig(out_features=["stage4"])
    detr = DetrForObjectDetection(config)
    for weights in detr.parameters():
        if weights.dim() > 1:  # With the weights that training starts from, the image hardly matters.
            torch.nn.init.normal_(weights, std=weights[0].numel() ** -0.5)
    torch.nn.init.normal_(detr.model.query_position_embeddings.weight, std=4)  # or all boxes are alike
    detr.save_pretrained(folder / "detr")
    for file in ("config.json", "tokenizer.json"):
        shutil.copy(model_file(PUBLISHED.embedder, file), folder / "siglip")
    shutil.copy(model_file(PUBLISHED.detector, "config.json"), folder / "detr")
    return {"embedder": str(folder / "siglip"), "detector": str(folder / "detr")}


@pytest.fixture(scope="module", params=["random", "published"])
def settings(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "random":
        return ModelSettings(cache=folder, **random_models(folder))
    try:
        for name in (PUBLISHED.embedder, PUBLISHED.detector):
            model_file(name, "model.safetensors")
    except ModelError as error:
        pytest.skip(str(error))
    return ModelSettings(cache=folder)


def picture(seed, height=176, width=176):
    random = np.random.default_rng(seed)
    blocks = random.uniform(0, 1, (6, 6, 3)) * random.uniform(60, 255, 3)
    return cv2.resize(blocks.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST)


def masked(seed, side=176):
    return picture(seed, side, side), picture(seed + 100, side, side)[..., 0] > 40


def on_the_cpu(monkeypatch):
    """From here on, an Embedder takes one input at a time, in full precision."""
    monkeypatch.setattr("qsr.models.embedder.uses_cuda", lambda _: False)
    monkeypatch.setattr("qsr.models.embedder.load_network", lambda *given: torch_network(*given[:2], "cpu"))


def assert_agree(name, half, full):
    """Rows are inputs. Rounding must also be small beside what tells them apart, or any output would pass."""
    half, full = (np.reshape(rows, (len(rows), -1)) for rows in (half, full))
    error, spread = (np.linalg.norm(rows, axis=1) for rows in (half - full, full - full.mean(axis=0)))
    cosine = (unit(half) * unit(full)).sum(axis=1).min()
    print(f"\n{name}: least cosine {cosine:.6f}, largest error {np.abs(half - full).max():.5f},", end=" ")
    print(f"error {error.mean() / spread.mean():.1%} of the spread")
    assert cosine > 0.99
    assert error.mean() < 0.1 * spread.mean()


def test_pictures_and_names_agree(settings, monkeypatch, tmp_path):
    pictures = [masked(seed, 224 if seed == 3 else 176) for seed in range(40)]
    names = [
        f"a photo of {count} {kind}." for count in range(10) for kind in ("mugs", "beds", "keys", "pans")
    ]
    half = Embedder(settings)
    vectors = half.embed_pictures(pictures), half.embed_texts(names)
    assert half.embed_pictures([]) == []
    on_the_cpu(monkeypatch)
    full = Embedder(settings.model_copy(update={"cache": tmp_path}))
    assert_agree("pictures", vectors[0], full.embed_pictures(pictures))
    assert_agree("names", vectors[1], full.embed_texts(names))


def test_scores_and_boxes_agree(settings):
    images = [picture(seed, 480, 640)[None] for seed in range(8)]
    networks = (
        load_network("detector", settings.detector, settings),
        torch_network("detector", settings.detector, "cpu"),
    )
    half, full = (zip(*map(network, images), strict=True) for network in networks)
    for name, *outputs in zip(("scores", "boxes"), half, full, strict=True):
        assert_agree(name, *outputs)


def milliseconds(step):
    start = time.perf_counter()
    step()
    return 1000 * (time.perf_counter() - start)


def test_the_models_are_on_the_gpu_and_a_batch_is_quicker_than_its_pictures(settings):
    import torch

    detector, embedder = Detector(settings), Embedder(settings)
    assert torch.cuda.memory_allocated() > 200e6
    text = load_network("text", settings.embedder, settings)
    image, pictures = picture(0, 480, 640), [masked(seed) for seed in range(32)]
    steps = {
        "detector": lambda: detector.detect(image),
        "1 picture": lambda: embedder.embed_pictures(pictures[:1]),
        "8 pictures": lambda: embedder.embed_pictures(pictures[:8]),
        "32 pictures": lambda: embedder.embed_pictures(pictures),
        "32 names": lambda: text(np.ones((32, 64), np.int64)),
    }
    medians = {}
    for name, step in steps.items():
        times = [milliseconds(step) for _ in range(30)]
        medians[name] = np.median(times)
        print(f"\n{name}: median {medians[name]:.1f} ms, first {times[0]:.1f} ms", end="")
    assert medians["8 pictures"] < 8 * medians["1 picture"]
