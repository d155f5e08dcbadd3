"""Which objects a phrase of an instruction means. The grounder decides."""

import re
from collections.abc import Sequence

from qsr.acting.settings import RobotSettings
from qsr.acting.tasks.instructions import unreadable
from qsr.acting.tasks.limits import against_lifting, against_moving
from qsr.acting.tasks.steps import Refusal
from qsr.acting.tasks.world import World
from qsr.grounding.answer import Answer
from qsr.grounding.grounder import Grounder
from qsr.scene.colors import COLOR_WORDS
from qsr.scene.properties import PROPERTY_WORDS
from qsr.scene.records import ObjectId
from qsr.scene.scene_map import SceneMap

MOST_OBJECTS = 30
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DETERMINER = rf"(?:the|an?|all|both|every|each|my|our|some|another|any|it|them|{'|'.join(_NUMBERS)})\b"
PRONOUNS = ("it", "them", "that", "those", "this", "these", "both", "them all", "all of them", "there")


class Phrases:
    """Remembers what "it" and "there" are. Phrases are about the map as it is before the first step."""

    def __init__(
        self,
        scene: SceneMap,
        world: World,
        grounder: Grounder,
        robot: RobotSettings,
        viewpoint: Sequence[float] | None,
        among: Sequence[ObjectId],
    ) -> None:
        self._scene, self._world, self._grounder, self._robot = scene, world, grounder, robot
        self._viewpoint, self._among = viewpoint, {item.id for item in map(scene.get, among) if item}
        self.it: list[ObjectId] = [] if world.held is None else [world.items[world.held].id]
        self.there: list[ObjectId] = []
        self.used: set[ObjectId] = set()
        self.need: Answer | None = None
        self.notes: list[str] = []

    def is_need(self, text: str) -> bool:
        return bool(self._grounder.solve(self._scene, text)[0].target.purpose)

    def room(self, phrase: str) -> str | None:
        name = re.sub(r"^(?:the|my|our) ", "", phrase)
        rooms = sorted({item.room for item in self._world.items if item.room})
        called = [room for room in rooms if room.casefold() == name] or [
            room for room in rooms if name in re.split(r" ?/ ?| \d+$", room.casefold())
        ]
        if len(called) > 1:
            raise Refusal("ambiguous", f"Which room do you mean: {' or '.join(called)}?")
        return called[0] if called else None

    def things(self, phrase: str, handled: bool = True, besides: Sequence[ObjectId] = ()) -> list[ObjectId]:
        ids = [id for part in self._parts(phrase) for id in self._meant(part, handled, besides)]
        if len(ids) > MOST_OBJECTS:
            raise Refusal(
                "partial", f'"{phrase}" are {len(ids)} objects, and I plan for {MOST_OBJECTS} at most.'
            )
        return list(dict.fromkeys(ids))

    def _parts(self, phrase: str) -> list[str]:
        """Of a list. "And" before anything but a thing begins a command that is not known."""
        first, *rest = re.split(r",? and |, ", phrase)
        parts, find = [first], self._world.physique.vocabulary.find_head
        for part in rest:
            is_quality = any(parts[-1].endswith(f" {word}") for word in (*COLOR_WORDS, *PROPERTY_WORDS))
            if is_quality or ("between" in parts[-1] and " and " not in parts[-1]):
                parts[-1] += f" and {part}"
            elif re.match(_DETERMINER, part):
                parts.append(part)
            elif find(part) and not re.search(rf" {_DETERMINER}", part):
                parts.append(f"the {part}")
            else:
                raise unreadable(part)
        return parts

    def _meant(self, phrase: str, handled: bool, besides: Sequence[ObjectId]) -> list[ObjectId]:
        if phrase in PRONOUNS:
            earlier = self.there if phrase == "there" or (besides and self.it == besides) else self.it
            if not earlier and self.need:
                earlier = self.easiest(self.sure(self.need))[:1]
            if not earlier:
                raise Refusal("ambiguous", f'What do you mean by "{phrase}"?')
            return earlier
        if self.need and phrase in ("something", "one", "some", "what i need"):
            return self.easiest(self.sure(self.need))[:1]
        source = re.fullmatch(r"(.+?)(?<!far)(?<!est)(?<!away) (from|off of|off|out of) (.+)", phrase)
        if source and source[2] == "out of" and (source[3].endswith("room") or self.room(source[3])):
            raise unreadable(phrase)
        if source and source[3] not in ("the left", "the right"):
            phrase = (
                f"{source[1]} {'in' if source[2] == 'out of' or self.room(source[3]) else 'on'} {source[3]}"
            )
        number = phrase.split()[0]
        count = _NUMBERS.index(number) + 1 if number in _NUMBERS else int(number) if number.isdecimal() else 0
        phrase = re.sub(r"^(?:everything|all (?:the )?(?:things|stuff))\b", "all things", phrase)
        program = self._grounder.solve(self._scene, phrase)[0]
        if program.unread:
            raise unreadable(" ".join(program.unread))
        ids = [id for id in self.sure(self._narrowed(phrase)) if id not in besides]
        if not ids or len(ids) < count:
            raise Refusal("partial", f'I found {len(ids) or "no other"} of "{phrase}".')
        # "The mug" is found only if it is one, so several are a plural unless any would do.
        is_any = (
            program.any or program.target.purpose or re.match(r"(?:an?|any\w*|some\w*|another)\b", phrase)
        )
        if not count and (not is_any or re.match(r"(?:all|every|each|both|the)\b", phrase)):
            return ids
        return (self.easiest(ids) if handled else ids)[: count or 1]

    def _narrowed(self, phrase: str) -> Answer:
        """By the ids that the user chose, and by the need that was told, where they leave something."""
        answer = self.ask(phrase)
        name, is_a = (
            self._grounder.solve(self._scene, phrase)[0].target.name,
            self._world.physique.vocabulary.is_a,
        )
        for chosen in (self._among, set(self.need.sure if self.need else ())):
            # What the user points to need not be among those that fit best.
            fitting = {*answer.sure, *(match.id for match in answer.matches if is_a(match.label, name))}
            if answer.status in ("found", "ambiguous") and set() < (kept := chosen & fitting) < fitting:
                answer = self.ask(phrase, kept)
        return answer

    def easiest(self, ids: Sequence[ObjectId]) -> list[ObjectId]:
        """Of several that would do, first those not yet used that this robot can move."""
        world, robot = self._world, self._robot
        return sorted(
            ids,
            key=lambda id: (
                id in self.used,
                bool(against_lifting(world, world.row(id), robot)),
                bool(against_moving(world, world.row(id), robot)),
                world.center(world.row(id))[2] > world.floor + robot.arm_heights[1],
            ),
        )

    def ask(self, text: str, among: set[ObjectId] | None = None) -> Answer:
        return self._grounder.ask(self._scene, text, viewpoint=self._viewpoint, among=among)

    def sure(self, answer: Answer) -> list[ObjectId]:
        if answer.status != "found":
            raise Refusal(answer.status, answer.text, answer.sure)
        if not (ids := [id for id in answer.sure if id in self._world]):
            raise Refusal("partial", f"{answer.text} I am not sure enough of that to act on it.")
        self.notes += re.findall(r'I could not check (".*")\.', answer.text)
        return ids
