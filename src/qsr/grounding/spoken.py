"""A question that is spoken."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from qsr.grounding.answer import Answer
from qsr.grounding.grounder import Grounder
from qsr.models.speech import Transcriber
from qsr.models.speech_audio import Audio, read_audio
from qsr.scene.records import ObjectId
from qsr.scene.scene_map import SceneMap


@dataclass(frozen=True)
class SpokenAnswer:
    heard: str
    """Empty if nobody spoke. Nothing was asked then, and the answer is `not_found`."""
    answer: Answer

    def to_dict(self) -> dict[str, Any]:
        return self.answer.to_dict() | {"heard": self.heard}


class Listener:
    """Keep one: it loads its models at the first question."""

    def __init__(self, grounder: Grounder) -> None:
        self._grounder, self._transcriber = grounder, Transcriber(grounder.models)

    def ask(
        self,
        scene: SceneMap,
        audio: Audio,
        *,
        viewpoint: Iterable[float] | None = None,
        among: Iterable[ObjectId] | None = None,
    ) -> SpokenAnswer:
        """As `Grounder.ask`, with an audio file or its bytes for the text."""
        heard = self._transcriber.transcribe(read_audio(audio), _names(scene))
        if not heard:
            return SpokenAnswer("", Answer("not_found", "I heard no speech.", scene.frame, scene.revision))
        return SpokenAnswer(heard, self._grounder.ask(scene, heard, viewpoint=viewpoint, among=among))


def _names(scene: SceneMap) -> list[str]:
    """Of objects and rooms, the most frequent first."""
    counts = Counter(name for item in scene for name in (item.label, item.room) if name)
    return [name for name, _ in counts.most_common()]
