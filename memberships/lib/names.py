"""Comparing different spellings of a person's name, or of a personnel number."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

NameKey = tuple[str, ...]
"""A name's words, normalised and sorted, so that case, punctuation and ё do not matter."""
_LOOK_ALIKES = str.maketrans("ёabcehkmoptxy", "еавсенкмортху")
"""Maps ё to е, and the Latin letters that slip into Russian names to their Cyrillic twins."""


def key(name: str) -> NameKey:
    return tuple(sorted(_words(name)))


@lru_cache(maxsize=1024)
def shorter_keys(name: str) -> frozenset[NameKey]:
    """Return the keys of the name and of its short forms: with no patronymic, or with initials."""
    words = _words(name)
    forms = [words]
    if 1 < len(words) <= 3:
        forms += [[words[0], *(word[0] for word in words[1:])]]
        forms += [[words[-1], *(word[0] for word in words[:-1])]]
    if len(words) == 3:
        forms += [words[:2], words[::2]]
    return frozenset(tuple(sorted(form)) for form in forms if form)


def are_same(one: str, other: str) -> bool:
    """Return whether the names are equal, or one is a short form of the other.

    «Яшмин Фёдор Львович» is the same as «федор яшмин» and as «Яшмин Ф. Л.».
    """
    return key(one) in shorter_keys(other) or key(other) in shorter_keys(one)


def may_be_same(one: str, other: str) -> bool:
    """Return whether the names may be one person's.

    They may be if they are the same, if either is missing, or if they share two words, as when a
    surname changes after a wedding.
    """
    return not (one and other) or are_same(one, other) or len(_shared_words(one, other)) > 1


def are_unrelated(one: str, other: str) -> bool:
    """Return whether the names are clearly those of different people.

    Each must have at least two words, and they must share none. If both have at least three full
    words, they may share one.
    """
    counts = [sum(len(word) > 1 for word in _words(name)) for name in (one, other)]
    are_whole = len(_words(one)) > 1 and len(_words(other)) > 1
    return are_whole and len(_shared_words(one, other)) <= (min(counts) > 2)


def are_alike(one: str, other: str) -> bool:
    """Whether one may be the other with a letter or two corrected."""
    spelt = " ".join(_words(one)), " ".join(_words(other))
    same = sum(block.size for block in SequenceMatcher(None, *spelt).get_matching_blocks())
    longest = max(map(len, spelt))
    return longest > 7 and longest - same <= max(longest // 10, 1)


def in_one_alphabet(text: str) -> str:
    return text.casefold().translate(_LOOK_ALIKES)


def number_key(number: str) -> str:
    """Normalise a personnel number. Leading zeros are ignored, since spreadsheets drop them."""
    return number.upper().replace(" ", "").lstrip("0-") or number[-1:].replace("-", "")


def are_same_numbers(one: str, other: str) -> bool:
    """Return whether two `number_key`s match, allowing for a 1C prefix as in ЗК00-00007."""
    return one == other or any(
        short.isdecimal() and re.search(rf"\D0*{short}$", long)
        for short, long in [(one, other), (other, one)]
    )


def _shared_words(one: str, other: str) -> set[str]:
    return {word for word in set(key(one)) & set(key(other)) if len(word) > 1}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", in_one_alphabet(name))
