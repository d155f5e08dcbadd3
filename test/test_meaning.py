import subprocess
import sys
import threading

import numpy as np
import pytest

from qsr.grounding.meaning import Meaning
from qsr.models.sentences import Sentences
from qsr.models.settings import ModelSettings
from qsr.scene.vocabulary import load_vocabulary

HOME = [
    "sofa",
    "chair",
    "table",
    "vase",
    "flowers",
    "wall clock",
    "trash can",
    "charger",
    "cell phone",
    "mug",
]
HOME += ["washing machine", "shirt", "fire extinguisher", "television", "lamp", "refrigerator", "object"]


@pytest.fixture(scope="module")
def meaning():
    return Meaning(load_vocabulary())


def chosen(scores, labels=HOME):
    assert scores.shape == (len(labels),) and ((scores >= 0) & (scores <= 1)).all()
    return [labels[at] for at in np.argsort(-scores, kind="stable") if scores[at] >= 0.5]


@pytest.mark.parametrize(
    ("need", "label"),
    [
        ("sit on", "chair"),
        ("I'm thirsty", "mug"),
        ("my phone is dead", "charger"),
        ("Do you know what time it is?", "wall clock"),
        ("where can I throw this away", "trash can"),
        ("there are sparks", "fire extinguisher"),
        ("watch some tv", "television"),
        ("more light", "lamp"),
    ],
)
def test_the_aptest_label_comes_first(meaning, need, label):
    assert chosen(meaning.serves(need, HOME))[0] == label


def test_what_a_need_acts_on_does_not_serve_it(meaning):
    assert chosen(meaning.serves("hold flowers", HOME)) == ["vase"]
    assert chosen(meaning.serves("wash my clothes", HOME)) == ["washing machine"]


@pytest.mark.parametrize("need", ["take a shower", "mow the lawn", "print a letter", "toast some bread"])
def test_a_need_that_nothing_here_serves(meaning, need):
    assert chosen(meaning.serves(need, HOME)) == []


@pytest.mark.parametrize(
    "text", ["", "the", "blorp the zingle", "Ich habe Durst", "donde esta el sofa", "我渴了", "x" * 10_000]
)
def test_nonsense_and_other_languages_are_served_by_nothing(meaning, text):
    assert chosen(meaning.serves(text, HOME)) == []


def test_labels_outside_the_vocabulary(meaning):
    labels = ["Camp_Stool 2", "refridgerator", "zzyzx"]
    assert chosen(meaning.serves("sit on", labels), labels) == ["Camp_Stool 2"]
    assert chosen(meaning.serves("keep food cold", labels), labels) == ["refridgerator"]


def test_an_empty_map(meaning):
    for method in (meaning.serves, meaning.has_property, meaning.resembles):
        assert method("soft", []).shape == (0,)


@pytest.mark.parametrize(
    ("word", "labels"),
    [
        ("plush", ["sofa", "table", "object"]),
        ("Breakable", ["wine glass", "hammer", "book"]),
        ("wood", ["desk", "towel", "object"]),
        ("man-made", ["chair", "potted plant", "object"]),
        ("lightweight", ["pen", "piano", "chair"]),
    ],
)
def test_a_property_is_usual_contrary_or_unsaid(meaning, word, labels):
    assert word.lower() in meaning.property_words
    assert meaning.has_property(word, labels).tolist() == [1, 0, 0.5]


def test_unknown_names_resemble_their_own_kind_only(meaning):
    assert chosen(meaning.resembles("wastebin", HOME)) == ["trash can"]
    for name in ("elephant", "dinosaur", "blorp", ""):
        assert chosen(meaning.resembles(name, HOME)) == []


def test_a_users_own_uses_and_properties():
    own = Meaning(
        load_vocabulary(extra_terms=[{"name": "zapper", "uses": "kill flies", "properties": "noisy"}])
    )
    labels = ["zapper", "mug"]
    assert chosen(own.serves("something for killing flies", labels), labels) == ["zapper"]
    assert "noisy" in own.property_words and own.has_property("noisy", labels).tolist() == [1, 0.5]


@pytest.mark.parametrize("files", [(), ("onnx/model.onnx", "tokenizer.json")], ids=["missing", "damaged"])
def test_without_the_model_words_still_count(tmp_path, files):
    (tmp_path / "onnx").mkdir()
    for file in files:
        (tmp_path / file).write_text("cut short")
    offline = Meaning(load_vocabulary(), ModelSettings(sentences=str(tmp_path)))
    assert offline.has_property("soft", ["sofa"]) == 1 and offline.problem is None
    offline.warm(HOME)
    assert str(tmp_path) in offline.problem
    assert chosen(offline.serves("I am thirsty", HOME))[0] == "mug"
    assert chosen(offline.serves("mow the lawn", HOME)) == chosen(offline.resembles("elephant", HOME)) == []


def test_a_stalled_download_holds_up_no_question(monkeypatch):
    arrived = threading.Event()
    monkeypatch.setattr("qsr.grounding.meaning._PATIENCE", 0)
    monkeypatch.setattr("qsr.models.sentences.download", lambda settings: arrived.wait(60))
    before = set(threading.enumerate())
    slow = Meaning(load_vocabulary())
    assert chosen(slow.serves("sit on", HOME))[0] == "chair" and "downloading" in slow.problem
    arrived.set()
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
    assert chosen(slow.resembles("wastebin", HOME)) == ["trash can"] and slow.problem is None


def test_kept_embeddings_survive_a_damaged_or_unwritable_cache(tmp_path):
    texts = ["a rather longer text than the other", "mug"]
    model = Sentences(ModelSettings(cache=tmp_path))
    first = model.embed_fixed(texts)
    assert np.allclose(first, [model.embed([text])[0] for text in texts], atol=1e-5)
    (kept,) = tmp_path.glob("*.npz")
    kept.write_bytes(kept.read_bytes()[:100])
    assert np.allclose(model.embed_fixed(texts), first)
    assert np.allclose(Sentences(ModelSettings(cache=kept)).embed_fixed(texts), first)


def test_nothing_heavy_is_imported():
    script = """import sys
from qsr.grounding.meaning import Meaning
from qsr.scene.vocabulary import load_vocabulary
meaning = Meaning(load_vocabulary())
assert "onnxruntime" not in sys.modules
meaning.warm()
assert meaning.problem is None and not {"torch", "scipy", "cv2"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)
