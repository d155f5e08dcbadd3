"""Answers on the terminal, and the prompt of `qsr query`."""

import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from qsr.cli.common import print_json, printable

if TYPE_CHECKING:
    from qsr.grounding.answer import Answer
    from qsr.grounding.grounder import Grounder
    from qsr.scene.scene_map import SceneMap

Viewpoint = tuple[float, ...] | None

_SHOWN = 10
_LONGEST_REPLY = 200
_NUMBER = re.compile(r"#?(\d{1,9})[.)]?")


def print_answer(answer: "Answer", *, as_json: bool, numbered: bool = False) -> None:
    if as_json:
        print_json(answer.to_dict())
        return
    print(printable(f"{answer.status}: {answer.text}"))
    for number, match in enumerate(answer.matches[:_SHOWN], 1):
        name = f"{number:>3})  id {match.id!s:<4}" if numbered else f"{match.id!s:>6}"
        position = " ".join(f"{value:6.2f}" for value in match.center)
        print(printable(f"{name}  {match.score:.2f}  {position}  {match.reason}"))
    if len(answer.matches) > _SHOWN:
        print(f"and {len(answer.matches) - _SHOWN:,} more, which --json lists")


def converse(grounder: "Grounder", scene: "SceneMap", viewpoint: Viewpoint, *, as_json: bool) -> None:
    """Answer each line of the input, from the map as it then is."""
    typed = sys.stdin is not None and sys.stdin.isatty()
    dialogue = _Dialogue(grounder, scene, viewpoint)
    if typed:
        print(f"{len(scene):,} objects. Ask about them; Ctrl-D or 'quit' leaves.", file=sys.stderr)
    with suppress(KeyboardInterrupt):
        for line in _lines(lambda: "which? " if dialogue.choices else "> ", typed):
            if line.lower() in ("quit", "exit"):
                return
            if not line:
                dialogue.choices = None
                continue
            scene.refresh()
            answer = dialogue.reply(line)
            print_answer(answer, as_json=as_json, numbered=answer.status == "ambiguous")
            sys.stdout.flush()  # A program at the other end of a pipe waits for this.
            if typed and answer.status == "ambiguous":
                print("Give a number or say more. An empty line starts over.", file=sys.stderr)
    if typed:
        print(file=sys.stderr)


class _Dialogue:
    """After an ambiguous answer, the next line may pick one of its matches or narrow them down."""

    def __init__(self, grounder: "Grounder", scene: "SceneMap", viewpoint: Viewpoint) -> None:
        self._ask = partial(grounder.ask, scene, viewpoint=viewpoint)
        self._solve = partial(grounder.solve, scene)
        self._question = ""
        self.choices: Answer | None = None

    def reply(self, line: str) -> "Answer":
        answer = self._narrow(line, self.choices) if self.choices else None
        if answer is None:
            self._question, self.choices = line, None
            answer = self._ask(line)
        if answer.status in ("found", "ambiguous"):  # A reply that fits none of the choices may be corrected.
            self.choices = answer if answer.status == "ambiguous" else None
        return answer

    def _narrow(self, line: str, choices: "Answer") -> "Answer | None":
        """None if the line is about something else."""
        ids = [match.id for match in choices.matches]
        if picked := _NUMBER.fullmatch(line):
            if 1 <= (number := int(picked[1])) <= len(ids):
                return self._ask(self._question, among=[ids[number - 1]])
            return replace(choices, text=f"Choose a number from 1 to {len(ids)}.")
        if len(line) > _LONGEST_REPLY:
            return None
        program, _ = self._solve(line)
        # "The red one" is about the choices even if none is red, and must never find some other red thing.
        names_a_thing = bool(program.target.name or program.target.purpose)
        if names_a_thing and program.ask != "which":
            return None
        answer = self._ask(line, among=ids)
        return None if names_a_thing and answer.status == "not_found" else answer


def _lines(prompt: Callable[[], str], typed: bool) -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    if not (typed and sys.stdout.isatty()):  # `input` would write its prompt among the answers.
        yield from map(str.strip, sys.stdin or ())
        return
    with suppress(ImportError):
        import readline  # noqa: F401  Importing it gives `input` editing and history.
    with suppress(EOFError):
        while True:
            yield input(prompt()).strip()
