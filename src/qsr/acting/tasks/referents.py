"""From commands to tasks over ids."""

import re
from collections.abc import Sequence

from qsr.acting.settings import RobotSettings
from qsr.acting.tasks.instructions import Command, Reading, read_commands, unreadable
from qsr.acting.tasks.limits import against_lifting
from qsr.acting.tasks.outcomes import is_achieved, wording
from qsr.acting.tasks.phrases import PRONOUNS, Phrases
from qsr.acting.tasks.planner import return_task
from qsr.acting.tasks.steps import Refusal, Task
from qsr.acting.tasks.world import World
from qsr.scene.records import ObjectId

_WORST_FIRST = ("not_understood", "not_found", "partial", "ambiguous")


class Referents:
    """Reads one instruction."""

    def __init__(self, phrases: Phrases, world: World, robot: RobotSettings) -> None:
        self._phrases, self._world, self._robot = phrases, world, robot

    def tasks(self, text: str) -> list[Task]:
        """Raises `Refusal`."""
        commands, tasks = read_commands(text), []
        for number, command in enumerate(commands, 1):
            if command.verb == "need":
                is_need = self._phrases.is_need(command.text)
                if number < len(commands):  # It says what the next command is for.
                    self._phrases.need = self._phrases.ask(command.text) if is_need else self._phrases.need
                    continue
                if not is_need:
                    raise unreadable(command.text)
            if self._only_names(command, commands[number:]):
                self._phrases.it = self._phrases.things(command.readings[0].thing)
                self._phrases.used.update(self._phrases.it)
                continue
            new = self._tasks(command)
            tasks += new
            self._phrases.it = (
                list(dict.fromkeys(t.object for t in new if t.object is not None)) or self._phrases.it
            )
            self._phrases.used.update(self._phrases.it)
            self._phrases.there = [t.target for t in new[-1:] if t.target is not None] or (
                self._phrases.it if command.verb in ("go", "show") else self._phrases.there
            )
        return tasks

    def _only_names(self, command: Command, later: Sequence[Command]) -> bool:
        """As in "fetch the mugs and put them on the table", which hands nothing over."""
        if command.verb not in ("fetch", "hold") or re.search(r"\b(?:me|us)\b", command.text) or not later:
            return False
        following = later[0].readings[:1]
        is_carried_on = later[0].verb in ("put", "fetch", "discard") and following[0].thing in PRONOUNS
        return is_carried_on and (
            command.verb == "fetch" or len(self._phrases.things(command.readings[0].thing)) > 1
        )

    def _tasks(self, command: Command) -> list[Task]:
        verb = command.verb
        if verb == "ask":
            question = re.sub(r"^(?:tell (?:me|us)|report)(?: about)? ", "", command.text)
            answer = self._phrases.ask(question.replace("count ", "how many ", question.startswith("count ")))
            if answer.status == "ambiguous":
                raise Refusal(answer.status, answer.text, answer.sure)
            return [Task("say", answer.matches[0].id if answer.status == "found" else None, text=answer.text)]
        if verb == "need":
            return self._serving(
                self._phrases.easiest(self._phrases.sure(self._phrases.ask(command.text)))[0]
            )
        thing = command.readings[0].thing
        if verb == "go":
            return self._going(thing)
        if verb == "show":
            return [task for id in self._phrases.things(thing, handled=False) for task in self._showing(id)]
        if command.readings[0].where or command.readings[0].place:
            return self._only_reading(command)
        if verb == "clear" or (verb == "tidy" and self._is_surface(thing)):
            return [Task("put", load, "aside", id) for load, id in self._loads(thing)]
        if verb == "put" and re.search(r" (?:under|behind|above|between|left|right|front|against)\b", thing):
            raise Refusal("not_understood", "I can put a thing on, in or next to another, or in a room.")
        ids = self._phrases.things(thing)
        if verb == "fetch" and re.match(r"(?:i|we)\b", command.text):
            return [task for id in ids for task in self._serving(id)]
        if verb == "discard":
            bin = self._phrases.things("a trash can", handled=False)[0]
            return [Task("put", id, "in", bin) for id in ids]
        if verb == "hold" and len(ids) == 1:
            return [Task("hold", ids[0])]
        if verb == "fetch":
            return [Task("put", id, "asker") for id in ids]
        raise Refusal("ambiguous", f'Where should {thing} go? Say, for example, "put {thing} on the table".')

    def _going(self, phrase: str) -> list[Task]:
        if phrase in ("me", "us", "here", "back"):
            return [Task("go")]
        if room := self._phrases.room(phrase):
            world = self._world
            rows = [row for row, item in enumerate(world.items) if item.room == room]
            middle = world.xy[rows].mean(axis=0)
            return [Task("go", world.items[rows[world.distances(middle[None], rows).argmin()]].id)]
        return [Task("go", id) for id in self._phrases.things(phrase, handled=False)]

    def _serving(self, id: ObjectId) -> list[Task]:
        """What meets a need is brought, or else shown."""
        stays = against_lifting(self._world, self._world.row(id), self._robot)
        return self._showing(id) if stays else [Task("put", id, "asker")]

    def _showing(self, id: ObjectId) -> list[Task]:
        return [Task("show", id), Task("say", id, text=f"Here is {self._world.name(self._world.row(id))}.")]

    def _is_surface(self, phrase: str) -> bool:
        ids = self._phrases.things(phrase)
        return len(ids) == 1 and bool(self._world.loads(self._world.row(ids[0])))

    def _loads(self, phrase: str) -> list[tuple[ObjectId, ObjectId]]:
        world, ids = self._world, self._phrases.things(phrase, handled=False)
        if loads := [(world.items[load].id, id) for id in ids for load in world.loads(world.row(id))]:
            return loads
        raise Refusal("not_found", f"I know of nothing on {phrase}.")

    def _only_reading(self, command: Command) -> list[Task]:
        """In "the mug on the table next to the sofa", the map decides where the destination begins."""
        found, refusals = [], []
        for reading in command.readings:
            try:
                found.append(self._putting(reading, command.verb == "clear"))
            except Refusal as refusal:
                refusals.append(refusal)
        if unsettled := [refusal for refusal in refusals if refusal.status == "ambiguous"]:
            raise unsettled[0]
        if not found:
            raise max(refusals, key=lambda refusal: _WORST_FIRST.index(refusal.status))
        # Nobody asks for what is so already.
        useful = [tasks for tasks in found if not all(is_achieved(self._world, task) for task in tasks)]
        if len(useful) > 1 and useful[0] != useful[1]:
            first, second = (wording(self._world, tasks[0]) for tasks in useful[:2])
            raise Refusal(
                "ambiguous", f'Should it go {first}, or {second}? Say "to" or "onto" before the place.'
            )
        return (useful or found)[0]

    def _putting(self, reading: Reading, clears: bool) -> list[Task]:
        world, (thing, where, place) = self._world, reading
        refusals, ids, targets = [], [], []
        room = self._phrases.room(place) if where in (None, "in") else None
        is_asker = place in ("me", "us")
        try:
            ids = [load for load, _ in self._loads(thing)] if clears else self._phrases.things(thing)
        except Refusal as refusal:
            refusals.append(refusal)
        try:
            if place and not (room or is_asker):
                targets = self._phrases.things(place, handled=False, besides=ids)
        except Refusal as refusal:
            refusals.append(refusal)
        if refusals:
            raise min(refusals, key=lambda refusal: _WORST_FIRST.index(refusal.status))
        if len(targets) > 1:
            raise Refusal("ambiguous", f'Which one of "{place}" do you mean?', tuple(targets))
        if room or is_asker:
            return [Task("put", id, "room" if room else "asker", text=room or "") for id in ids]
        if where == "back":
            if not self._phrases.used.issuperset(ids):
                raise Refusal("ambiguous", f"Where does {thing} belong?")
            return [return_task(world, world.row(id), None) for id in ids]
        if not targets:
            return [Task("put", id, where) for id in ids]
        return [self._to(id, targets[0], reading) for id in ids]

    def _to(self, id: ObjectId, target: ObjectId, reading: Reading) -> Task:
        world, item = self._world, self._world.items[self._world.row(target)]
        top = world.items[world.cover(world.row(target))].id
        if reading.where:
            return Task("put", id, reading.where, top if reading.where == "on" else target)
        if against_lifting(world, world.row(id), self._robot):
            return Task("put", id, "next_to", target)
        if world.physique.is_open(item):
            return Task("put", id, "in", target)
        return (
            Task("put", id, "on", top) if world.physique.bears(item) else Task("put", id, "next_to", target)
        )
