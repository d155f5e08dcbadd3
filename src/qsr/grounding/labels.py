"""Which of a map's labels answer to a name."""

from collections import defaultdict
from enum import Enum

from qsr.scene.vocabulary import Vocabulary
from qsr.scene.words import singular_keys, spelling_key, split_words

_UNCOUNTED = ("furniture", "equipment", "clothing", "food", "fruit", "cutlery", "ware", "luggage", "decor")


class Fit(Enum):
    """How a label relates to the name asked for."""

    EXACT = "exact"
    SAME = "same"
    """A synonym."""
    NARROWER = "narrower"
    """An armchair, for "chair"."""
    PLAINER = "plainer"
    """A chair, for "office chair": the map does not say what sort."""
    BROADER = "broader"
    """A cup, for "mug": it may be one."""
    RELATED = "related"
    """A desk lamp, for "floor lamp"."""

    @property
    def answers(self) -> bool:
        return self in (Fit.EXACT, Fit.SAME, Fit.NARROWER)


def _ends_with(name: str, label: str) -> bool:
    endings = (spelling_key(label), *singular_keys(label))
    return any(key.endswith(endings) for key in (spelling_key(name), *singular_keys(name)))


class LabelIndex:
    """Files each label once, so that a question costs the same however many labels there are."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._filed: set[str] = set()
        self._structure: set[str] = set()
        terms = (name for term in vocabulary.terms for name in (term.name, *term.synonyms))
        self.words = {word for name in terms for word in name.split()}
        """Every word of every name and label."""
        self._answers: defaultdict[str, dict[str, Fit]] = defaultdict(dict)
        self._mentions: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, label: str) -> None:
        if label in self._filed:
            return
        self._filed.add(label)
        words = split_words(label)
        self.words.update(words)
        term = self._vocabulary.find(label) or self._vocabulary.find("".join(words[-1:]))
        if term and term.role == "structure":
            self._structure.add(label)
        for name, fit in self._names_of(words):
            for key in self._keys(name):
                self._answers[key].setdefault(label, fit)
        for word in words:
            for key in self._keys(word):
                self._mentions[key].add(label)

    def discard(self, label: str) -> None:
        """Forget a label that no object has now."""
        self._filed.discard(label)
        words = split_words(label)
        for key in {key for name, _ in self._names_of(words) for key in self._keys(name)}:
            del self._answers[key][label]
            if not self._answers[key]:
                del self._answers[key]
        for key in {key for word in words for key in self._keys(word)}:
            self._mentions[key].discard(label)

    def is_name(self, name: str) -> bool:
        return self._vocabulary.find(name) is not None or any(
            key in self._answers for key in self._keys(name)
        )

    def is_structure(self, label: str) -> bool:
        """Walls and floors answer to their names, but not to "anything"."""
        return label in self._structure

    def is_plural(self, name: str) -> bool:
        """Whether `name` asks for several: "mugs" does, and "scissors" need not."""
        if name.endswith(_UNCOUNTED):
            return True
        if term := self._vocabulary.find(name):
            spellings = [term.name, *term.synonyms]
        else:
            spellings = list(self.answering(name))
        key = spelling_key(name)
        return bool(singular_keys(name)) and not any(spelling_key(s).endswith(key) for s in spellings)

    def fitting(self, name: str) -> dict[str, Fit]:
        """Every label that `name` may mean. An unknown compound falls back on its last words."""
        words = name.split()
        head = next((tail for at in range(len(words)) if self.is_name(tail := " ".join(words[at:]))), name)
        term, before = self._vocabulary.find(head), name.removesuffix(head).strip()
        if term and term.role == "category" and self._vocabulary.is_a(before, head):
            return self.fitting(before)  # A plant decoration is a plant.
        fits = self.resembling(head) | self.answering(head)
        for at in range(1, len(head.split())):  # A shower wall is a wall, whatever the vocabulary says.
            shorter = self.answering(" ".join(head.split()[at:]))
            fits = {
                label: Fit.BROADER if fit is Fit.SAME else Fit.RELATED for label, fit in shorter.items()
            } | fits
        if not any(fit.answers for fit in fits.values()):
            if self._vocabulary.find(head) is None:  # "The tower" is the computer tower.
                fits |= {label: Fit.NARROWER for label in fits if _ends_with(label, head)}
            plainer = (label for label, fit in fits.items() if fit is Fit.BROADER and _ends_with(head, label))
            fits |= dict.fromkeys(plainer, Fit.PLAINER)
        if not self.is_name(head):
            fits |= {label: Fit.RELATED for word in words for label in self.answering(word)}
        spellings = {spelling_key(name), *singular_keys(name)}
        exact = (
            label for label in fits if not spellings.isdisjoint({spelling_key(label), *singular_keys(label)})
        )
        return fits | dict.fromkeys(exact, Fit.EXACT)

    def answering(self, name: str) -> dict[str, Fit]:
        """The labels that mean `name` or a kind of it."""
        return {label: fit for key in self._keys(name) for label, fit in self._answers.get(key, {}).items()}

    def resembling(self, name: str) -> dict[str, Fit]:
        """The labels worth offering when none answers to `name`."""
        labels = {label: Fit.RELATED for key in self._keys(name) for label in self._mentions.get(key, ())}
        # A name of its own may also be a plural: "glasses".
        labels |= {label: Fit.RELATED for key in singular_keys(name) for label in self.answering(key)}
        term = self._vocabulary.find(name)
        for parent in map(self._vocabulary.find, term.parents if term else ()):
            # Sharing a mere category, as a cat and an elephant do, is no likeness.
            if parent is not None and parent.role != "category":
                for label, fit in self.answering(parent.name).items():
                    labels[label] = Fit.BROADER if fit is Fit.SAME else labels.get(label, Fit.RELATED)
        return labels

    def _names_of(self, words: list[str]) -> list[tuple[str, Fit]]:
        """What a label answers to, best first: itself, then ever shorter endings up to a known head noun."""
        unnumbered = " ".join(words).rstrip("0123456789 ")
        head = unnumbered.partition(" of ")[0].split()
        names = [(" ".join(words), Fit.SAME), (unnumbered, Fit.SAME)]
        names += [(" ".join(head[at:]), Fit.NARROWER) for at in range(len(head))]
        for count, (name, _) in enumerate(names, 1):
            if term := self._vocabulary.find(name):
                return names[:count] + [(broader, Fit.NARROWER) for broader in self._vocabulary.lineage(term)]
        return names

    def _keys(self, name: str) -> list[str]:
        term = self._vocabulary.find(name)
        return [spelling_key(term.name)] if term else [spelling_key(name), *singular_keys(name)]
