"""Spelling: comparing names whatever their case, spacing or number."""

import re

_WORD = re.compile(r"[^\W_]+")
_APOSTROPHES = str.maketrans("", "", "'\N{RIGHT SINGLE QUOTATION MARK}")
_PLURAL_ENDINGS = (
    (r"(?<!s)s$", ""),
    (r"(s|x|z|ch|sh|o)es$", r"\1"),
    (r"ies$", "y"),
    (r"ves$", "f"),
    (r"ves$", "fe"),
    (r"mice$", "mouse"),
    (r"feet$", "foot"),
    (r"men$", "man"),
    (r"cacti$", "cactus"),
    (r"children$", "child"),
    (r"people$", "person"),
)
_PLURALS = [(re.compile(ending), singular) for ending, singular in _PLURAL_ENDINGS]


def split_words(text: str) -> list[str]:
    """Lower-case words; punctuation, hyphens and underscores only separate them."""
    return _WORD.findall(text.casefold().translate(_APOSTROPHES))


def spelling_key(name: str) -> str:
    """What "Dining-Table", "dining_table" and "diningtable" have in common."""
    return "".join(split_words(name))


def singular_keys(name: str) -> list[str]:
    """The spelling key of each singular that `name` could be the plural of. Some are not real words."""
    # "Rolls of tape" changes its first noun.
    counted, of, rest = " ".join(split_words(name)).partition(" of ")
    return [
        (ending.sub(singular, counted) + of + rest).replace(" ", "")
        for ending, singular in _PLURALS
        if ending.search(counted)
    ]
