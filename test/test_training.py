"""With the real processor and architecture of SmolVLM, shrunk so that it learns in seconds."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from qsr.errors import InputError
from qsr.learning.batches import IGNORED, Batches, add_only, varied
from qsr.learning.examples import SPLIT, Example, read_examples, write_examples
from qsr.learning.finetune import train_scenelm
from qsr.learning.scoring import ScriptScores
from qsr.learning.settings import TrainingSettings
from qsr.mapping.scenelm import script
from qsr.mapping.scenelm.script import Entry, Script
from qsr.models.local_vlm import LocalVlm
from qsr.models.settings import ModelSettings
from qsr.scene.vocabulary import load_vocabulary

ENTRIES = Entry("bed", (200, 300), "", 1), Entry("lamp", (700, 700), "", 2), Entry("cat", (500, 200), "", 3)
SCRIPT = Script((3,), (Entry("sofa", (200, 300), "", 1),), (Entry("mug", (800, 400), "red mug"),))
EXAMPLE = Example("0.jpg", "made up", ENTRIES, SCRIPT, ("misnamed", "", "invented"))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("tiny"), TrainingSettings().model
    config = transformers.AutoConfig.from_pretrained(name)
    small = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    config.text_config.update(small | {"num_key_value_heads": 1, "initializer_range": 0.2})
    config.vision_config.update(small)
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.float32)
    model.generation_config = transformers.GenerationConfig.from_pretrained(name)
    model.save_pretrained(folder)
    transformers.AutoProcessor.from_pretrained(name).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    (folder / SPLIT).mkdir()
    Image.new("RGB", (64, 48), "teal").save(folder / SPLIT / "0.jpg")
    write_examples(folder, [EXAMPLE, replace(EXAMPLE, entries=(), faults=(), script=Script())])
    return folder


def test_an_interrupted_run_ends_as_an_unbroken_one_does(tiny, dataset, tmp_path, monkeypatch):
    settings = TrainingSettings(tiny, steps=6, batch=2, learning_rate=0.01, rank=4)
    whole = train_scenelm([dataset], tmp_path / "whole", settings)
    assert whole.losses[-1] < whole.losses[0]

    def interrupt(progress, done):
        if len(progress.losses) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr("qsr.learning.finetune._CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train_scenelm([dataset], tmp_path / "broken", settings, on_step=interrupt)
    with pytest.raises(InputError, match="has rank 4, not 8"):
        train_scenelm([dataset], tmp_path / "broken", replace(settings, rank=8))
    steps = []
    resumed = train_scenelm([dataset], tmp_path / "broken", settings, on_step=lambda *_: steps.append(1))
    assert len(steps) == 3 and resumed.losses == pytest.approx(whole.losses, rel=0.02)


def test_the_command_writes_a_model_that_one_setting_loads(qsr_main, tiny, dataset, tmp_path):
    done = qsr_main("train", "scenelm", dataset, "-o", tmp_path, "--model", tiny, "--steps", 2, "--json")
    assert json.loads(done.stdout)["steps"] == 2 and (tmp_path / "loss.png").is_file()
    # It has learnt next to nothing, so only the schema can make its reply valid and end it.
    vlm, picture = LocalVlm(str(tmp_path), ModelSettings(), 300), np.zeros((48, 64, 3), np.uint8)
    prompts = [(picture, script.prompt(ENTRIES[:count])) for count in (0, 2)]
    schemas = [script.schema(ENTRIES[:count]) for count in (0, 2)]
    for count, reply in zip((0, 2), vlm.generate(prompts, schemas, script.MOST_TOKENS), strict=True):
        assert set(script.read(reply.json(), count)[1]) <= {"repeated"}
        assert list(reply.json()["map"]) == ["1 bed", "2 lamp"][:count]
    assert not vlm.generate(prompts[:1], None, 20)[0].ended


def test_other_files_are_not_written_over(tiny, dataset, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match="already holds other files"):
        train_scenelm([dataset], tmp_path, TrainingSettings(tiny))


def test_only_the_reply_is_learnt(tiny, dataset):
    processor = transformers.AutoProcessor.from_pretrained(tiny, do_image_splitting=False)
    batches = Batches(read_examples(dataset), processor, 3, 0)
    replies = [processor.decode(row[row != IGNORED]) for step in range(3) for row in batches[step]["labels"]]
    assert all(text.startswith('{"map":{') and text.endswith("]}<end_of_utterance>") for text in replies)


@pytest.mark.parametrize("seed", range(10))
def test_anchors_move_with_the_picture(seed):
    picture = np.zeros((500, 1000, 3), np.uint8)
    picture[197:204, 796:805] = 255
    picture, example = varied(picture, EXAMPLE, np.random.default_rng(seed))
    x, y = example.script.add[0].at
    assert picture[y * picture.shape[0] // 1000, x * picture.shape[1] // 1000].all()


def test_add_only_examples_show_no_wrong_entry():
    example = add_only(EXAMPLE)
    assert example.entries == (replace(ENTRIES[1], id=1),)
    assert [entry.label for entry in example.script.add] == ["mug", "sofa"] and not example.script.remove


def test_scores_count_each_operation():
    adds = [
        {"label": "mug", "at": [830, 420]},
        {"label": "mug", "at": [750, 400]},
        {"label": "tv", "at": [5, 5]},
    ]
    review = {"1 bed": {"label": "couch", "at": [600, 300]}, "2 lamp": "remove", "3 cat": "remove"}
    scores = ScriptScores()
    scores.add(EXAMPLE, lambda: {"map": review, "add": adds}, load_vocabulary())
    summary = scores.summary()
    assert summary["ADD"] == {"precision": 0.333, "recall": 1, "f1": 0.5}
    assert (summary["EDIT"]["f1"], summary["REMOVE"]["f1"]) == (0, 0.667)
    assert summary["removed"] == {"invented": 1, "misnamed": 0, "sound": 1}
