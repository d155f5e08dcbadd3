"""The QSR paper's Table 2 on our questions: graph, cloud and field, alone and in two steps.

    python benchmarks/field_questions.py FIELD=RECORDING...

Each FIELD was trained on its RECORDING with --map. The questions are those of `inventories/`,
`visual_questions.jsonl` and `qsr eval answers`, as far as the recording has them.
"""

import argparse
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import mean

from inventory import INVENTORIES, inventory_map, read_inventory, score, true_ids
from visual_data import questions as visual_questions

import qsr
from qsr.evaluation.answers import make_questions
from qsr.evaluation.questions import read_questions
from qsr.evaluation.truth import load_truth
from qsr.field.previews import Previewer
from qsr.field.relevance import by_likeness
from qsr.field.vantage import recorded_view
from qsr.grounding.answer import Answer
from qsr.grounding.settings import GroundingSettings
from qsr.grounding.sight import Sight

COLUMNS = ("precision", "recall", "purpose", "negation", "looks", "unique", "multiple", "absent")
ABSENT = ("giraffe", "bicycle", "piano", "bathtub", "guitar", "umbrella", "fire extinguisher", "suitcase")
LEAST_PIXELS, WIDTH = 10, 160


def methods(previewer, scene):
    """By name, functions from a text to matches."""
    sight, model = Sight(previewer.grounder.models), previewer.grounder.models.embedder
    blind, stage = qsr.Grounder(settings=GroundingSettings(visual_search=False)), previewer.stage(scene)
    graph = cache(lambda text: blind.ask(scene, text).matches)
    cloud = cache(lambda text: by_likeness(scene, text, sight, model))
    ours = cache(lambda text: previewer.grounder.ask(scene, text).matches)

    def by_names(text):
        """The paper's two steps: the names in the graph's answer are looked for by likeness."""
        names = dict.fromkeys(match.label for match in graph(text))
        return tuple({match.id: match for name in names for match in cloud(name)}.values())

    @cache
    def shows(id):
        view = stage.render(stage.camera(WIDTH), recorded_view(stage, scene.objects[id]))
        return stage.mask(view, id).sum() >= LEAST_PIXELS

    def in_field(method):
        return lambda text: tuple(match for match in method(text) if shows(match.id))

    return {
        "Graph alone": graph,
        "Cloud alone": cloud,
        "Field alone": in_field(cloud),
        "Graph's names, then cloud": by_names,
        "Graph's names, then field": in_field(by_names),
        "Graph's ids, then cloud": ours,
        "Graph's ids, then field": in_field(ours),
    }, shows


def marks(recording, scene, method):
    """(column, mark) for each question."""
    name = recording.name
    if (INVENTORIES / name).is_dir():
        path, true_id = INVENTORIES / name, true_ids(list(scene), list(inventory_map(read_inventory(name))))
        for question in read_questions(path / "queries.jsonl"):
            yield from score(question, Answer("found", "", "", 0, method(question.text)), true_id).items()
    else:
        path = recording
    for text, targets in visual_questions(name, scene):
        if targets:
            yield "looks", any(match.id in targets for match in method(text)[:1])
    truth = load_truth(path / "truth.json")
    true_id = true_ids(list(scene), list(truth.objects))
    for question in make_questions(truth):
        first = [true_id[match.id] for match in method(question.text)[:1]]
        yield question.tags[0], first == [question.targets[0].id]
    for label in set(ABSENT) - {item.label for item in truth.objects}:
        yield "absent", not method(f"the {label}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", nargs="+", metavar="FIELD=RECORDING")
    results = defaultdict(lambda: defaultdict(list))
    for folder, _, recording in (pair.partition("=") for pair in parser.parse_args().pairs):
        previewer = Previewer.load(folder)
        scene = qsr.open_map(previewer.field.map_path)
        named, shows = methods(previewer, scene)
        for name, method in named.items():
            for column, mark in marks(Path(recording), scene, method):
                results[name][column].append(mark)
        print(f"{recording}: the field shows {sum(map(shows, scene.objects))} of {len(scene)} objects")
    columns = [column for column in COLUMNS if results["Graph alone"][column]]
    print("|", " | ".join(["method", *columns]), "|\n|" + "---|" * (len(columns) + 1))
    print("|", " | ".join(["questions", *(str(len(results["Graph alone"][c])) for c in columns)]), "|")
    for name, row in results.items():
        print("|", " | ".join([name, *(f"{mean(row[column]):.2f}" for column in columns)]), "|")


if __name__ == "__main__":
    main()
