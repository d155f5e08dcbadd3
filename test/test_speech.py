"""Spoken questions, in espeak-ng's voice, through the real models."""

import io
import json
import shutil
import subprocess
import sys
import wave

import av
import numpy as np
import pytest
from fastapi.testclient import TestClient

import qsr
from qsr.errors import InputError
from qsr.grounding.spoken import Listener
from qsr.models.settings import ModelSettings
from qsr.models.speech_audio import MOST_BYTES, RATE, read_audio
from qsr.serve.app import create_app
from qsr.serve.service import MapService

OBJECTS = [
    {"id": 1, "label": "chair", "center": [0, 0, 0.4], "size": [0.5, 0.5, 0.8]},
    {"id": 2, "label": "chair", "center": [5, 0, 0.4], "size": [0.5, 0.5, 0.8]},
    {"id": 3, "label": "chair", "center": [9, 0, 0.4], "size": [0.5, 0.5, 0.8]},
    {"id": 4, "label": "refrigerator", "center": [2, 3, 0.9], "size": [0.7, 0.7, 1.8]},
    {"id": 5, "label": "<|endoftext|>", "center": [2, 6, 0.9], "size": [0.1, 0.1, 0.1]},
]
SECOND = np.arange(RATE) / RATE


def say(text):
    if not shutil.which("espeak-ng"):
        pytest.skip("needs espeak-ng, which `make test` installs")
    return subprocess.run(
        ["espeak-ng", "-v", "en-us", "--stdout", text], capture_output=True, check=True
    ).stdout


def wav(samples, rate=RATE):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes((np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes())
    return file.getvalue()


def encoded(samples, container, codec, rate, layout, **options):
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "flt", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    with av.open(file := io.BytesIO(), "w", container, options) as output:
        stream = output.add_stream(codec, rate, layout=layout)
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


@pytest.fixture(scope="module")
def map_file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("speech") / "map.json").write_text(json.dumps({"objects": OBJECTS}))
    return path


@pytest.fixture(scope="module")
def post(map_file):
    with TestClient(create_app(MapService(map_file))) as client:
        yield lambda audio, **parameters: client.post("/query/audio", content=audio, params=parameters)


@pytest.mark.parametrize(
    "kind",
    [
        ("wav", "pcm_s24le", 96000, "5.1"),
        ("wav", "pcm_u8", 8000, "mono"),
        ("flac", "flac", 44100, "stereo"),
        ("mp3", "mp3", 22050, "stereo"),
        ("ipod", "aac", 44100, "mono"),
        ("ogg", "libopus", 48000, "mono"),
        ("webm", "libopus", 48000, "stereo"),
    ],
)
def test_a_tone_keeps_its_pitch_and_length_in_every_format(kind):
    samples = read_audio(encoded(0.5 * np.sin(2 * np.pi * 440 * SECOND), *kind))
    assert len(samples) == pytest.approx(RATE, rel=0.1)
    assert abs(np.fft.rfft(samples)).argmax() * RATE / len(samples) == pytest.approx(440, abs=2)


def test_a_browsers_recording_gets_the_typed_answer(post, map_file):
    recording = encoded(
        read_audio(say("Find the nearest chair")), "webm", "libopus", 48000, "stereo", live="1"
    )
    reply = post(recording, viewpoint="10,0,0", among=[1, 2]).json()
    assert "nearest chair" in reply.pop("heard")
    typed = MapService(map_file).ask("Find the nearest chair", viewpoint=(10, 0, 0), among=[1, 2])
    assert (reply, reply["matches"][0]["id"]) == (typed.to_dict(), 2)


def test_the_command_shows_what_it_heard(qsr_main, map_file, tmp_path):
    (tmp_path / "question.wav").write_bytes(say("Where is the refrigerator?"))
    heard, answer, *_ = qsr_main("query", map_file, "--audio", tmp_path / "question.wav").stdout.splitlines()
    assert heard.lower().startswith("heard: where is the refrigerator")
    assert answer.startswith("found:")


def test_silence_and_noise_ask_nothing(post):
    hiss, time = np.random.default_rng(0).normal(size=3 * RATE), np.arange(3 * RATE) / RATE
    hum, knocks = np.sin(2 * np.pi * 50 * time) ** 3, hiss * np.exp(-40 * (time % 0.5))
    for sound in (hiss[:0], 0 * hiss, 0.001 * hiss, 0.3 * hiss, np.cumsum(hiss) / 500, hum, knocks):
        reply = post(wav(sound)).json()
        assert (reply["heard"], reply["status"], reply["matches"]) == ("", "not_found", [])


def test_too_much_audio_is_refused(post):
    small_but_long = encoded(np.zeros(40 * RATE), "flac", "flac", RATE, "mono")
    for audio, limit in (
        (small_but_long, "30 s"),
        (wav(np.zeros(100_000), rate=1), "30 s"),
        (bytes(MOST_BYTES + 1), "10,000,000 bytes"),
    ):
        reply = post(audio)
        assert (reply.status_code, limit in reply.json()["detail"]) == (413, True)


def test_what_is_not_audio_is_refused(post):
    for audio in (b"", b"the red mug", wav(SECOND)[:30], wav(SECOND, rate=2_000_000_000)):
        assert post(audio).status_code == 422
    assert post(wav(SECOND), viewpoint="here").status_code == 422


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.wav").write_bytes(wav(SECOND))
    playlist = b"ffconcat version 1.0\nfile private.wav\n"
    (tmp_path / "question.wav").write_bytes(playlist)
    with av.open("question.wav") as unconfined:
        assert next(unconfined.decode(audio=0)).samples
    for audio in (playlist, "question.wav", "concat:private.wav"):
        with pytest.raises(InputError):
            read_audio(audio)


def test_a_missing_extra_or_a_wrong_model_is_named(monkeypatch, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    listener = Listener(qsr.Grounder(models=ModelSettings(speech=str(tmp_path))))
    with pytest.raises(qsr.errors.ModelError, match="not a Whisper model"):
        listener.ask(qsr.SceneMap(), say("Where is the chair?"))
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(qsr.errors.MissingExtraError, match="'speech' extra"):
        read_audio(wav(SECOND))


def test_the_server_starts_without_the_speech_libraries():
    code = "import sys, qsr.cli, qsr.serve.app; sys.exit(bool({'torch', 'av'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
