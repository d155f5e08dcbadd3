import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

from qsr.errors import InputError, ModelError
from qsr.models import wire
from qsr.models.detector import Detector
from qsr.models.embedder import Embedder
from qsr.models.settings import ModelSettings
from qsr.serve import guard
from qsr.serve.models import Networks, models_app
from qsr.sim.home import make_home
from qsr.sim.render import KINECT, Renderer
from qsr.sim.tour import camera_pose

LOCAL = ModelSettings(device="cpu")
PICTURE = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8), np.tri(64, dtype=bool)


class Server:
    """On loopback. It keeps its port from one start to the next."""

    def __init__(self, networks):
        self.networks, self.port = networks, 0

    def start(self, token=""):
        access = guard.Access("127.0.0.1", wire.MOST_BYTES, token)
        listener = guard.listen(access, self.port)
        self.port, self.url = listener.getsockname()[1], guard.url_of(listener)
        self._server = guard.guarded_server(models_app(self.networks), access)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()
        while self._thread.is_alive() and not self._server.started:
            time.sleep(0.01)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    def settings(self, **others):
        return ModelSettings(url=self.url, **others)


@pytest.fixture(scope="module")
def networks():
    return Networks(LOCAL)


@pytest.fixture
def server(networks, monkeypatch):
    monkeypatch.delenv(wire.TOKEN_VARIABLE, raising=False)
    (server := Server(networks)).start()
    yield server
    server.stop()


def test_served_results_equal_local_ones_and_need_no_model_files(server, tmp_path, monkeypatch):
    image = Renderer(make_home(3, rooms=1)).render(KINECT, camera_pose((2.5, 3.2, 1.3), -1.57, -0.3)).color
    pictures = [PICTURE, (image[:64, :64], PICTURE[1]), (image[::5, ::5], image[::5, ::5, 0] > 99)]

    def results(settings):
        found, embedder = Detector(settings).detect(image), Embedder(settings)
        vectors = [*embedder.embed_pictures(pictures), *embedder.embed_phrases(["a mug", "a red sofa"])]
        return [(d.label, d.score, d.box.tolist()) for d in found], np.array(vectors).tolist()

    local = results(LOCAL)
    monkeypatch.setattr("qsr.models.hub.try_to_load_from_cache", lambda *_: pytest.fail("a file was wanted"))
    assert local[0]
    assert results(server.settings()) == local
    assert Embedder(server.settings(cache=tmp_path)).embed_texts(["a mug"])[0].tolist() == local[1][3]


def test_a_call_waits_for_a_server_that_restarts(server, caplog):
    embedder = Embedder(server.settings())
    before = embedder.embed_pictures([PICTURE])
    server.stop()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(embedder.embed_pictures, [PICTURE])
        while "Waiting" not in caplog.text and not call.done():
            time.sleep(0.01)
        server.start()
    assert np.array_equal(call.result(), before)


def test_a_dead_server_is_named(server):
    embedder = Embedder(server.settings(patience=0.1))
    server.stop()
    with pytest.raises(ModelError, match=f"{server.url} does not answer.*qsr models serve"):
        embedder.embed_pictures([PICTURE])


def test_mapping_without_its_server_leaves_no_map(server, tmp_path):
    from qsr.mapping.mapper import Mapper
    from qsr.mapping.settings import MappingSettings

    server.stop()
    with pytest.raises(ModelError, match="does not answer"):
        Mapper(tmp_path / "map", settings=MappingSettings(models=server.settings(patience=0)))
    assert not (tmp_path / "map").exists()


def test_another_model_is_refused_at_the_start_and_later(server, monkeypatch):
    with pytest.raises(ModelError, match=r"detr-resnet-50', not 'other'.*mapping\.models\.detector"):
        Detector(server.settings(detector="other"))
    embedder = Embedder(server.settings())
    monkeypatch.setattr(server.networks.offer.embedder, "name", "other")
    with pytest.raises(ModelError, match=r"runs 'other'.*mapping\.models\.embedder"):
        embedder.embed_pictures([PICTURE])


def test_the_token_comes_from_the_environment(server, monkeypatch):
    server.stop()
    server.start(token="0123456789abcdef")
    with pytest.raises(ModelError, match=wire.TOKEN_VARIABLE):
        Embedder(server.settings())
    monkeypatch.setenv(wire.TOKEN_VARIABLE, "0123456789abcdef")
    assert Embedder(server.settings()).embed_pictures([PICTURE])[0].shape == (768,)


@pytest.mark.parametrize(
    ("role", "arrays"),
    [
        ("text", None),
        ("text", []),
        ("text", [np.full((1, 64), 10**6)]),
        ("text", [np.ones((33, 64), np.int64)]),
        ("images", [np.zeros((1, 64, 64, 3), np.uint8), np.zeros((1, 2, 15), np.float32)]),
        ("images", [np.zeros((1, 1024, 1024, 3), np.uint8), np.zeros((1, 2, 4096), np.float32)]),
        ("detector", [np.zeros((1, 64, 64, 3), np.float32)]),
        ("segmenter", []),
    ],
)
def test_what_a_network_cannot_take_is_refused(server, role, arrays):
    reply = httpx.post(
        f"{server.url}/v1/networks/{role}",
        params={"model": LOCAL.detector if role == "detector" else LOCAL.embedder},
        content=b"no arrays" if arrays is None else wire.packed(arrays),
        trust_env=False,
    )
    assert reply.status_code == 422


@pytest.mark.parametrize("url", ["127.0.0.1:8770", "http://me:secret@localhost", "http://localhost?t=secret"])
def test_a_bad_url_is_not_repeated(url):
    with pytest.raises(InputError, match=r"mapping\.models\.url") as refusal:
        ModelSettings(url=url)
    assert "secret" not in str(refusal.value)


def test_the_command_will_not_serve_other_computers_without_a_token(qsr_command, monkeypatch):
    monkeypatch.delenv(wire.TOKEN_VARIABLE, raising=False)
    result = qsr_command("models", "serve", "--host", "192.0.2.1", timeout=300)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert wire.TOKEN_VARIABLE in result.stderr


@pytest.mark.slow
def test_download_prepares_all_that_a_mapper_needs(qsr_command, tmp_path, monkeypatch):
    from qsr.mapping.mapper import Mapper

    assert qsr_command("models", "download").returncode == 0
    for slow in ("hub.hf_hub_download", "runtime.subprocess.run", "embedder.Embedder._learn"):
        monkeypatch.setattr(f"qsr.models.{slow}", lambda *_, slow=slow, **__: pytest.fail(f"{slow} ran"))
    Mapper(tmp_path / "map").close()
    assert Embedder(ModelSettings()).embed_phrases(["a mug"]).shape == (1, 768)
