"""Answers questions about a map."""

import math
import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qsr.errors import InputError, LlmError, MapError, ModelError
from qsr.geometry.arrays import Ints
from qsr.grounding import past, tokens
from qsr.grounding.answer import Answer
from qsr.grounding.appearance_words import look_asked
from qsr.grounding.choosing import choose
from qsr.grounding.index import SceneIndex
from qsr.grounding.layout import unit
from qsr.grounding.meaning import Meaning
from qsr.grounding.parser import parse
from qsr.grounding.past_questions import read_past
from qsr.grounding.program import Program, Thing
from qsr.grounding.retrieval import Retriever
from qsr.grounding.settings import GroundingSettings
from qsr.grounding.solution import Calibration, Solution, default_calibration
from qsr.grounding.solver import Solver
from qsr.grounding.verdict import Judge, Verdict
from qsr.grounding.viewing import Speaker
from qsr.models.settings import ModelSettings
from qsr.scene.following import collector_paused
from qsr.scene.records import ObjectId
from qsr.scene.scene_map import SceneMap, Terms
from qsr.scene.vocabulary import Vocabulary, load_vocabulary
from qsr.scene.words import split_words

if TYPE_CHECKING:
    from qsr.grounding.llm import LlmReader
    from qsr.grounding.visual import VisualSearch
    from qsr.models.pictures import Photo

LONGEST_QUESTION = 1000
"""In characters."""
_NOTHING_ASKED = 'I could not tell what to look for. Name a thing, as in "the red mug", or a need.'


class Grounder:
    """Keep one for as long as you ask about a map: it indexes the map once, and then only what changes."""

    def __init__(
        self,
        vocabulary: Vocabulary | None = None,
        *,
        settings: GroundingSettings | None = None,
        models: ModelSettings | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        """The terms that a map was built with are always known; those of `vocabulary` override them."""
        self._own_terms = vocabulary.own_terms if vocabulary else []
        self._settings, self._models = settings or GroundingSettings(), models
        self._calibration = calibration or default_calibration()
        self._index: SceneIndex | None = None
        self._knowledge: tuple[Terms, Vocabulary, Meaning] | None = None
        self._lock = threading.Lock()
        self._visual: VisualSearch | None = None
        self._loading = threading.Lock()
        self._llm: LlmReader | None = None
        if self._settings.llm_url:
            from qsr.grounding import llm

            self._llm = llm.LlmReader(self._settings)

    @property
    def models(self) -> ModelSettings:
        return self._models or ModelSettings()

    def warm(self, scene: SceneMap) -> None:
        """Index the map and load what some questions need, downloading it once. Others may ask meanwhile."""
        with self._lock:
            index, meaning = self._prepared(scene)
            labels = index.label_names
        tokens.warm_up()
        meaning.warm(labels)

    def ask(
        self,
        scene: SceneMap,
        text: str = "",
        *,
        photo: "Photo | None" = None,
        viewpoint: Iterable[float] | None = None,
        among: Iterable[ObjectId] | None = None,
    ) -> Answer:
        """Answer `text` about `scene`.

        `viewpoint` is the asker's x, y, z in the map's frame, and optionally their yaw about up, in radians.
        `among` limits the answer to these ids, such as those of an `ambiguous` answer.
        `photo` is a file, its bytes or an RGB array of the thing to find; `text` then narrows the search.
        """
        pose = None if viewpoint is None else _checked_viewpoint(viewpoint)
        given = None if among is None else _checked_ids(among)
        if len(text) > LONGEST_QUESTION:
            reply = f"That is {len(text):,} characters long. Please ask in {LONGEST_QUESTION:,} or fewer."
            return Answer("not_found", reply, scene.frame, scene.revision)
        if photo is None and (question := read_past(text)):
            answer = past.recall(
                scene, question, given, lambda of, what, ids: self._answer(of, what, pose, ids, of is scene)
            )
            return _with_scale(answer, scene)
        # Follows merges, and drops the objects that have gone since an earlier answer.
        ids = None if given is None else {item.id for item in map(scene.get, given) if item is not None}
        if photo is None:
            answer = self._ask_of_present(scene, text, pose, ids)
        else:
            answer = self._ask_by_photo(scene, photo, text, pose, ids)
        return _with_scale(_with_problem(past.with_age(answer, scene), scene), scene)

    def _ask_by_photo(
        self,
        scene: SceneMap,
        photo: "Photo",
        text: str,
        pose: tuple[float, ...] | None,
        ids: set[ObjectId] | None,
    ) -> Answer:
        from qsr.models.pictures import read_photo

        picture, candidates = read_photo(photo), list(scene.objects if ids is None else ids)
        if text.strip():
            program = self.solve(scene, text)[0]
            if program.target != Thing():  # "Where is this?" rules nothing out.
                said = self._answer(scene, program, pose, ids)
                if said.status in ("partial", "not_found"):
                    return said
                candidates = [match.id for match in said.matches]
        return self._visual_search().by_photo(scene, picture, candidates)

    def _looked_over(self, scene: SceneMap, answer: Answer, target: Thing, look: str) -> Answer:
        # With no relation to go by, the surer label is all that put one match before another.
        ids, history = answer.sure if target.relations else [m.id for m in answer.matches], scene.history
        if not (self._settings.visual_search and len(ids) > 1 and history and any(map(history.views, ids))):
            return answer
        try:
            return self._visual_search().by_words(scene, answer, ids, target.name, look)
        except (ModelError, MapError, OSError) as error:
            return replace(answer, text=f"{answer.text} (I could not compare pictures: {error}.)")

    def _visual_search(self) -> "VisualSearch":
        from qsr.grounding.visual import VisualSearch

        with self._loading:
            self._visual = self._visual or VisualSearch(self._models or ModelSettings())
            return self._visual

    def _ask_of_present(
        self, scene: SceneMap, text: str, pose: tuple[float, ...] | None, ids: set[ObjectId] | None
    ) -> Answer:
        if self._llm is None or not text.strip():
            return self._answer(scene, text, pose, ids, said=text)
        try:
            if self._settings.llm_mode == "choose":
                return choose(self._llm, scene, text, self._answer(scene, text, pose, ids), ids, pose)
            labels = self._labels_for(scene, text)
            return self._answer(scene, self._llm.write_program(text, labels), pose, ids, said=text)
        except LlmError as error:
            answer = self._answer(scene, text, pose, ids, said=text)
            return replace(answer, text=f"{answer.text} (This is the built-in answer: {error}.)")

    def solve(self, scene: SceneMap, question: str | Program) -> tuple[Program, Solution]:
        """How a question was read, and the evidence for each candidate."""
        with self._lock:
            index, meaning = self._prepared(scene)
            program = _read(question, index, meaning)
            return program, self._solver(index, meaning, Speaker()).run(program, None)

    @collector_paused()
    def _answer(
        self,
        scene: SceneMap,
        question: str | Program,
        pose: tuple[float, ...] | None,
        ids: set[ObjectId] | None,
        keep_index: bool = True,
        said: str = "",
    ) -> Answer:
        """With `said`, the question's own words, pictures may decide what the map's text cannot."""
        look = ""
        with self._lock:
            index, meaning = self._prepared(scene, keep_index)
            program, speaker = _read(question, index, meaning), _speaker(pose, index)
            if program.target == Thing() and program.ask != "all":
                verdict = Verdict("not_found", _NOTHING_ASKED)
            else:
                solver = self._solver(index, meaning, speaker)
                solution = solver.run(program, None if ids is None else _rows(ids, index))
                origin = solver.solve(program.origin) if program.origin else None
                verdict = Judge(program, solution, index, speaker).verdict(origin, ids is not None)
                if said and len(verdict.matches) > 1 and verdict.status in ("ambiguous", "found"):
                    is_list = index.labels.is_plural(program.target.name)
                    look = "" if is_list else look_asked(said, program, solution.unchecked)
            degraded = meaning.problem and verdict.status == "not_found" and program.target.purpose
            text = f"{verdict.text} ({meaning.problem})" if degraded else verdict.text
            answer = Answer(verdict.status, text, scene.frame, index.revision, verdict.matches, verdict.sure)
        # Outside the lock, so that plain questions do not wait for the image model.
        return self._looked_over(scene, answer, program.target, look) if look else answer

    def _labels_for(self, scene: SceneMap, text: str) -> list[str]:
        """The map's labels, first those that the text's words may mean."""
        with self._lock:
            index, _ = self._prepared(scene)
            meant = {label for word in split_words(text) for label in index.labels.fitting(word)}
            return sorted(index.label_names, key=lambda label: label not in meant)

    def _solver(self, index: SceneIndex, meaning: Meaning, speaker: Speaker) -> Solver:
        return Solver(index, Retriever(index, meaning, self._calibration), self._calibration, speaker)

    def _prepared(self, scene: SceneMap, keep_index: bool = True) -> tuple[SceneIndex, Meaning]:
        if self._knowledge is None or self._knowledge[0] != scene.terms:
            vocabulary = load_vocabulary(extra_terms=[*scene.terms, *self._own_terms])
            self._knowledge, self._index = (scene.terms, vocabulary, Meaning(vocabulary, self._models)), None
        _, vocabulary, meaning = self._knowledge
        if not keep_index:
            return SceneIndex(scene, vocabulary), meaning
        if self._index is None or self._index.scene is not scene or not self._index.catch_up():
            self._index = SceneIndex(scene, vocabulary)
        return self._index, meaning


def _read(question: str | Program, index: SceneIndex, meaning: Meaning) -> Program:
    if isinstance(question, Program):
        return question
    labels = index.labels
    wordlist = tokens.Wordlist(
        labels.is_name, lambda name: bool(index.rooms_called(name)), labels.words, meaning.property_words
    )
    return parse(question, wordlist)


def _speaker(pose: tuple[float, ...] | None, index: SceneIndex) -> Speaker:
    if pose is None:
        return Speaker()
    heading = None
    if len(pose) == 4:
        x, y = unit(index.axes[:2, 0] if abs(index.axes[2, 0]) < 0.9 else index.axes[:2, 1])
        heading = np.array([[x, -y], [y, x]]) @ [math.cos(pose[3]), math.sin(pose[3])]
    return Speaker(index.axes @ pose[:3], heading)


def _with_scale(answer: Answer, scene: SceneMap) -> Answer:
    if scene.scale != "guessed":
        return answer
    return replace(answer, text=f"{answer.text} (Lengths are not true metres: {scene.problem}.)")


def _with_problem(answer: Answer, scene: SceneMap) -> Answer:
    """A robot acts on `found`, so nothing is while the positions are of another frame."""
    if scene.pose_problem is None or not answer.matches:
        return answer
    status = "partial" if answer.status == "found" else answer.status
    return replace(answer, status=status, text=f"{answer.text} I cannot go there: {scene.pose_problem}.")


def _rows(ids: set[ObjectId], index: SceneIndex) -> Ints:
    return np.array([index.row_of[id] for id in ids if id in index.row_of], np.intp)


def _checked_ids(ids: Iterable[ObjectId]) -> list[ObjectId]:
    if isinstance(ids, str | int):
        raise InputError(f"among is a list of ids, such as [{ids!r}]")
    return list(ids)


def _checked_viewpoint(viewpoint: Iterable[float]) -> tuple[float, ...]:
    try:
        pose = tuple(map(float, viewpoint))
    except (TypeError, ValueError):
        pose = ()
    if len(pose) not in (3, 4) or not all(abs(value) < 1e9 for value in pose):
        raise InputError(f"a viewpoint is x, y and z in metres, and optionally a yaw, not {viewpoint!r:.60}")
    return pose
