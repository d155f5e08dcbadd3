import numpy as np
import pytest

from qsr.errors import ModelError
from qsr.models.detector import Detector
from qsr.models.embedder import Embedder
from qsr.models.hub import model_file
from qsr.models.runtime import load_network, torch_network
from qsr.models.settings import ModelSettings
from qsr.sim.home import make_home
from qsr.sim.render import KINECT, Renderer
from qsr.sim.tour import camera_pose

SETTINGS = ModelSettings(device="cpu")


@pytest.fixture(scope="module")
def sofa():
    """A picture, and the mask of the sofa in it."""
    home = make_home(3, rooms=1)
    thing = next(thing for thing in home.objects if thing.label == "sofa")
    view = Renderer(home).render(KINECT, camera_pose((2.5, 3.2, 1.3), -np.pi / 2, -0.3))
    return view.color, view.instances == thing.id


@pytest.mark.parametrize("turns", range(4))
def test_the_detector_boxes_the_sofa_however_the_camera_is_turned(sofa, turns):
    image, mask = (np.rot90(array, -turns) for array in sofa)
    rows, columns = np.nonzero(mask)
    expected = np.array([columns.min(), rows.min(), columns.max(), rows.max()]) / np.tile(mask.shape[::-1], 2)
    found = next(d for d in Detector(SETTINGS).detect(image, turns) if d.label == "couch")
    assert found.box == pytest.approx(expected, abs=0.04)


def test_a_picture_is_nearest_its_name(sofa):
    embedder = Embedder(SETTINGS)
    names = embedder.embed_texts([f"a photo of a {name}." for name in ("toilet", "sofa", "bicycle")])
    picture, mask = (np.ascontiguousarray(array[::2, ::2]) for array in sofa)
    assert (names @ embedder.embed_pictures([(picture, mask)])[0]).argmax() == 1


def test_int8_and_torch_agree_with_the_published_model(sofa):
    import torch
    from transformers import SiglipVisionModel

    picture, focus = np.ascontiguousarray(sofa[0][None, :448:2, 100:548:2]), np.zeros((1, 196), np.float32)
    with torch.no_grad():
        pixels = torch.tensor(picture).permute(0, 3, 1, 2) / 127.5 - 1
        published = SiglipVisionModel.from_pretrained(SETTINGS.embedder)(pixels).pooler_output[0].numpy()
    assert torch_network("image", SETTINGS.embedder, "cpu")(picture, focus)[0][0] == pytest.approx(
        published, abs=1e-3
    )
    quick = load_network("image", SETTINGS.embedder, SETTINGS)(picture, focus)[0][0]
    assert quick @ published / np.linalg.norm(quick) / np.linalg.norm(published) > 0.9


def test_the_batches_of_a_gpu_give_each_picture_its_own_vector(sofa, monkeypatch):
    crops = [np.s_[::4, :480:4], np.s_[::4, 160::4], np.s_[::5, ::5]]
    pictures = [tuple(np.ascontiguousarray(array[crop]) for array in sofa) for crop in crops]
    alone = np.array(Embedder(SETTINGS).embed_pictures(pictures))
    monkeypatch.setattr("qsr.models.embedder.uses_cuda", lambda _: True)
    monkeypatch.setattr("qsr.models.embedder.load_network", lambda *given: torch_network(*given[:2], "cpu"))
    similarity = np.array(Embedder(SETTINGS).embed_pictures(pictures)) @ alone.T
    assert similarity.argmax(axis=1).tolist() == [0, 1, 2]
    assert similarity.diagonal().min() > 0.9


@pytest.mark.parametrize(("role", "name"), [("detector", SETTINGS.detector), ("text", SETTINGS.embedder)])
def test_a_gpu_loads_what_is_on_disk_without_asking_the_hub(role, name, monkeypatch):
    for file in ("config.json", "model.safetensors"):
        model_file(name, file)
    for call in ("getaddrinfo", "socket.sendall"):
        monkeypatch.setattr(f"socket.{call}", lambda *_: pytest.fail("the network was used"))
    torch_network(role, name, "cpu")


def test_a_model_that_is_not_there_is_named(tmp_path):
    with pytest.raises(ModelError, match="no such model"):
        Detector(ModelSettings(detector="no such model"))
    with pytest.raises(ModelError, match=r"model\.safetensors"):
        Embedder(ModelSettings(embedder=str(tmp_path)))
