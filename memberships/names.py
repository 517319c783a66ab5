"""Whether two spellings may be of one person's name, or of one personnel number."""

import re
from functools import lru_cache

NameKey = tuple[str, ...]
"""A name's words, sorted, whatever their case, their punctuation and ё."""


def key(name: str) -> NameKey:
    return tuple(sorted(_words(name)))


@lru_cache(maxsize=1024)
def shorter_keys(name: str) -> frozenset[NameKey]:
    """The name's own key, and those that it has without its patronymic, or with initials."""
    words = _words(name)
    forms = [words]
    if 1 < len(words) <= 3:
        forms += [[words[0], *(word[0] for word in words[1:])]]
        forms += [[words[-1], *(word[0] for word in words[:-1])]]
    if len(words) == 3:
        forms += [words[:2], words[::2]]
    return frozenset(tuple(sorted(form)) for form in forms if form)


def are_same(one: str, other: str) -> bool:
    """«Яшмин Фёдор Львович» is the same as «федор яшмин» and as «Яшмин Ф. Л.»."""
    return key(one) in shorter_keys(other) or key(other) in shorter_keys(one)


def may_be_same(one: str, other: str) -> bool:
    """Also if either is missing, or if only one word differs, as a surname does after a wedding."""
    return not (one and other) or are_same(one, other) or len(set(key(one)) & set(key(other))) > 1


def number_key(number: str) -> str:
    """A spreadsheet drops the zeros before a number, so they do not count."""
    return number.upper().replace(" ", "").lstrip("0-") or number[-1:].replace("-", "")


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold().replace("ё", "е"))
