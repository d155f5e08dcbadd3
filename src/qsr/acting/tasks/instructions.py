"""Splits an instruction into commands. The phrases that name things are left for the grounder."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from qsr.acting.tasks.steps import Refusal, Where

Verb = Literal["go", "show", "hold", "fetch", "put", "tidy", "clear", "discard", "ask", "need"]

# The first that fits counts, so longer wordings come before their beginnings.
_VERBS: dict[Verb, str] = {
    "need": r"(?:i|we) (?:need|want|would like|have) to|i'd like to",
    "show": r"show(?: me| us)?(?: to)?|(?:take|lead|guide|bring) (?:me|us) to|look (?:at|for)|point (?:at|to)"
    r"|find(?: me| us)?|locate|inspect|check on",
    "go": r"(?:go|drive|navigate|walk|head|come|move|return|get)(?: over| back)? (?:to|into|towards?|near)"
    r"|approach|visit|(?:come|go)(?= back$| here$)",
    "ask": r"tell (?:me|us)|report|count|describe|where|what|which|how (?:many|far)|is there|are there",
    "discard": r"throw (?:away|out)|throw(?= .* (?:away|out)$)|discard|dispose of",
    "tidy": r"(?:tidy|put|clear|pack) away|tidy(?: up)?|collect|gather(?: up)?",
    "clear": r"(?:clear|empty)(?: off)?",
    "hold": r"pick up|pick(?= .* up$)|grab(?! me| us)|grasp|lift(?: up)?|hold|take",
    "fetch": r"(?:bring|fetch|get|give|hand|pass|grab)(?: me| us)?|(?:i|we) (?:need|want|would like)"
    r"|i'd like|(?:can|could|may) i have",
    "put": r"put|place|set|leave|drop|lay|move|push|pull|drag|slide|shift|carry|deliver|return|store|throw",
}
_ANY_VERB = "|".join(_VERBS.values())
_POLITE = (
    r"(?:please|kindly|now|first|next(?! to)|finally|also|just|and|so|hey|robot|carefully|gently"
    r"|(?:can|could|would|will) you|i(?: want| need| would like|'d like) you to"
    r"|go(?: and)?(?= (?:get|fetch|find)))"
)
_BREAK = re.compile(
    rf"[;!?]|\.(?!\d)|,? (?:and )?(?:then|after that|afterwards)\b,?|^then\b"
    rf"|(?:[,:]| and| so)(?= (?:{_POLITE},? )*(?:{_ANY_VERB})\b)(?! which)"
)
_CONDITIONS = re.compile(
    r"\b(?:if|unless|until|before|after|while|when|once|or|instead|never|twice"
    r"|don'?t|do not|without \w+ing)\b"
)
_STATEMENT = re.compile(r"(?:i|we|my|there|it|something|somewhere|someone|the \w+ (?:is|are))\b")
_OTHER_COMMAND = re.compile(r"(?:[,:]| and| so) (?!i |we |and |but |with )\w+ (?:the|an?|my|me|it)\b")
_OTHER_TO = re.compile(
    r"(?<!next)(?<!close)(?<!est)(?<!belongs)(?<!thing)(?<!where)(?<!place) to (?!the [lr])"
)
_PLACES: dict[Where, str] = {
    "next_to": r"next to|beside|near|by|close to|closer to|towards?",
    "on": r"on top of|on to|onto|on",
    "in": r"into|inside(?: of)?|in(?! front of)",
}
_PREPOSITION = re.compile(
    " (?:over |down |back )?(?:"
    + "|".join(f"(?P<{where}>{words})" for where, words in _PLACES.items())
    + r"|(?<!closest )(?<!nearest )(?<!belongs )(?P<to>to)(?= (?:the|an?|my|our|me|us|it|\w+'s)\b)"
    + r"(?! the (?:left|right) of))(?= )"
)
_ENDINGS: dict[Where, str] = {
    "asker": r"(?:(?:back |over )?(?:to (?:me|us)|here))",
    "aside": r"aside|out of (?:the|my) way",
    "back": r"back(?: where it was| in its place)?",
    "floor": r"(?:down )?(?:on|onto|to) the (?:floor|ground)",
}


class Reading(NamedTuple):
    """One way to tell the thing from its destination. With a `place` and no `where`, it was "to"."""

    thing: str
    where: Where | None = None
    place: str = ""


@dataclass(frozen=True)
class Command:
    verb: Verb
    text: str
    readings: tuple[Reading, ...]


def read_commands(text: str) -> list[Command]:
    """Raises `Refusal` unless every clause is a command, a question or a statement."""
    text = " ".join(text.casefold().replace("\u2019", "'").split())
    clauses = [clause for part in _BREAK.split(text) if (clause := _bare(part))]
    if not clauses:
        raise unreadable(text)
    return [_command(whole) for clause in clauses for whole in _with_verbs(clause)]


def unreadable(words: str) -> Refusal:
    return Refusal(
        "not_understood",
        f'I do not understand "{words[:200]}". I can go to, show, pick up, bring, put, move and tidy things,'
        ' as in "put the mug on the table".',
    )


def _bare(clause: str) -> str:
    clause = re.sub(rf"^(?:{_POLITE}(?:,? |$))+", "", clause.strip(" ,"))
    return re.sub(
        r"(?:(?:^|,? )(?:please|thanks|thank you|for me|for us|now|again|carefully|gently))+$", "", clause
    )


def _with_verbs(clause: str) -> list[str]:
    """In "put the mug on the desk and the book on the sofa", the verb serves twice."""
    if not (verb := re.match(rf"(?:{_VERBS['put']}|take|bring) ", clause)) or "between" in clause:
        return [clause]
    first, *others = re.split(r"(?:,? and|,) (?=(?:the|an?|all|my|our) )", clause)
    clauses = [first]
    for at, part in enumerate(others):
        is_whole = _PREPOSITION.search(clauses[-1]) and any(map(_PREPOSITION.search, others[at:]))
        clauses[-1:] = [clauses[-1], verb[0] + part] if is_whole else [f"{clauses[-1]} and {part}"]
    return clauses


def _command(clause: str) -> Command:
    if _CONDITIONS.search(clause):
        raise unreadable(clause)
    for verb, words in _VERBS.items():
        if match := re.match(rf"(?:{words})\b", clause):
            rest = clause[match.end() :].strip()
            if verb in ("ask", "need"):
                return Command(verb, clause, ())
            if not rest:
                raise unreadable(clause)
            return _with_readings(verb, clause, match[0], rest)
    if _STATEMENT.match(clause) and not _OTHER_COMMAND.search(clause):
        return Command("need", clause, ())
    raise unreadable(clause)


def _with_readings(verb: Verb, clause: str, said: str, rest: str) -> Command:
    if verb in ("go", "show"):
        return Command(verb, clause, (Reading(re.sub(r"^where (.*?) (?:is|are)\b", r"\1", rest)),))
    rest = re.sub(r" (?:away|out|up)$| away(?= in| on)", "", rest)
    for where, words in _ENDINGS.items():
        # "Pick up the mug on the floor" says where it is.
        if (verb in ("put", "tidy") or where != "floor") and (
            match := re.fullmatch(rf"(.+?) (?:{words})", rest)
        ):
            asker = verb == "fetch" and where == "back"
            return Command("put", clause, (Reading(match[1], "asker" if asker else where),))
    if verb == "put" and (match := re.fullmatch(r"down (.+)|(.+?) (down|there)", rest)):
        there = match[3] == "there"
        reading = Reading(match[1] or match[2], None if there else "aside", "there" * there)
        if there or not _PREPOSITION.search(rest):
            return Command(verb, clause, (reading,))
    splits = list(_PREPOSITION.finditer(rest := rest.removeprefix("down ")))
    # These say where a thing goes, while "on" and "next to" may also say where it is.
    plain = [match for match in splits if match["to"] or match[0].endswith((" onto", " into"))]
    is_for_asker = not {"me", "us", "i", "we", "i'd"}.isdisjoint(said.split())
    chosen = plain or (splits if verb in ("put", "tidy") else [])
    # "Give it to Bob" and "bring me it to the sofa" name a destination that would be lost.
    if plain if is_for_asker else not chosen and verb != "put" and _OTHER_TO.search(rest):
        raise unreadable(clause)
    if not chosen or is_for_asker:
        return Command(verb, clause, (Reading(rest),))
    readings = [
        Reading(rest[: m.start()], next((w for w in _PLACES if m[w]), None), rest[m.end() :].strip())
        for m in chosen[:4]
    ]
    return Command("clear" if verb == "clear" else "put", clause, tuple(readings))
