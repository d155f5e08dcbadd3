"""The names that QSR knows: what each thing is also called, what it is a kind of, and what it is like."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal

from qsr.errors import InputError
from qsr.scene.terms import Entry, apply_entry, read_entries
from qsr.scene.terms import Term as Term
from qsr.scene.words import singular_keys, spelling_key, split_words


class Vocabulary:
    """Looks words up, whatever their case, spacing or number. Make one with `load_vocabulary`."""

    def __init__(self, terms: Iterable[Term], own_terms: Iterable[Entry] = ()) -> None:
        terms = list(terms)
        self.terms = tuple(term for term in terms if term.role != "category")
        """The things that a picture can show, which leaves out categories such as furniture."""
        self.categories = tuple(term for term in terms if term.role == "category")
        self.own_terms: list[dict[str, Any]] = [dict(entry) for entry in own_terms]
        """The users' entries as JSON, which `load_vocabulary` takes back as `extra_terms`."""
        self._by_key = {spelling_key(word): term for term in terms for word in term.synonyms}
        self._by_key |= {spelling_key(term.name): term for term in terms}
        for parent in dict.fromkeys(parent for term in terms for parent in term.parents):
            if self.find(parent) is None:
                self._by_key[spelling_key(parent)] = Term(parent, role="category")

    def find(self, word: str) -> Term | None:
        """The term or category with this name or synonym."""
        key = spelling_key(word)
        # The last spelling is for things that are listed in the plural, such as blinds.
        spellings = (key,) if key in self._by_key else (*singular_keys(word), key + "s")
        return next((self._by_key[key] for key in spellings if key in self._by_key), None)

    def find_head(self, label: str) -> Term | None:
        """As `find`, falling back on the head noun: a chair for "folded chair 2" or "stack of chairs"."""
        words = " ".join(split_words(label)).rstrip("0123456789 ")
        parts = [part.split() for part in words.split(" of ")]
        endings = (" ".join(part[at:]) for part in parts for at in range(len(part)))
        return next(filter(None, map(self.find, (label, words, *endings))), None)

    def is_a(self, label: str, word: str) -> bool:
        """Whether a thing called `label` answers to `word`: the same name, a synonym or a broader word."""
        term, broader = self.find(label), self.find(word)
        if term is None or broader is None:
            return not {spelling_key(label), *singular_keys(label)}.isdisjoint(
                {spelling_key(word), *singular_keys(word)}
            )
        return broader.name in self.lineage(term)

    def lineage(self, term: Term) -> dict[str, int]:
        """The name of `term` and of all that it is a kind of, each with how many steps up it is."""
        steps = {term.name: 0}
        queue = [term]
        for child in queue:
            # A user's synonym may be another term's name, which then works as a parent.
            for parent in map(self.find, (*child.parents, *child.synonyms)):
                if parent is not None and parent.name not in steps:
                    steps[parent.name] = steps[child.name] + 1
                    queue.append(parent)
        return steps

    def inherited(self, term: Term, column: Literal["uses", "properties"]) -> dict[str, int]:
        """The uses or properties of `term` and of its broader terms, each with how many steps up it is.

        The nearest come first. "not drink from" keeps a broader term's "drink from" out.
        """
        found: dict[str, int] = {}
        for name, steps in self.lineage(term).items():
            for item in getattr(self.find(name), column, ()):
                if f"not {item.lower()}" not in found:
                    found.setdefault(item.lower(), steps)
        return {item: steps for item, steps in found.items() if not item.startswith("not ")}


def load_vocabulary(extra_files: Iterable[Path | str] = (), extra_terms: Iterable[Entry] = ()) -> Vocabulary:
    """The built-in vocabulary, then `extra_terms` (a map's `terms`), then the rows of `extra_files` (CSV).

    An entry with an earlier one's name overrides the cells that it fills in.
    """
    entries = [(f"term {number}", entry) for number, entry in enumerate(extra_terms, 1)]
    for path in extra_files:
        entries += read_entries(Path(path))
    terms = _with_entries(_built_in_terms(), entries)
    own_terms: dict[str, Entry] = {}
    for _, entry in entries:
        key = spelling_key(entry["name"])
        own_terms[key] = {**own_terms.get(key, {}), **entry}
    return Vocabulary(terms.values(), own_terms.values())


@cache
def _built_in_terms() -> dict[str, Term]:
    return _with_entries({}, read_entries(Path(__file__).with_suffix(".csv")))


def _with_entries(terms: dict[str, Term], entries: Iterable[tuple[str, Entry]]) -> dict[str, Term]:
    terms = dict(terms)
    for where, entry in entries:
        name = entry.get("name")
        if not isinstance(name, str) or not (key := spelling_key(name)):
            raise InputError(f"{where}: the name is missing")
        try:
            terms[key] = apply_entry(terms.get(key) or Term(name), entry)
        except (ValueError, TypeError) as error:
            raise InputError(f"{where} ({name}): {error}") from None
    return terms
