"""Finding people by what a manager types."""

import re
from typing import Any

from django.db.models import Q, QuerySet

from memberships import phones
from memberships.models import (
    User,
)


def matching_phone(text: str, *, prefix: str = "") -> Q | None:
    """By a phone or a part of one, typed any usual way. None if `text` is neither."""
    if phone := phones.normalise_or_none(text):
        return Q(**{f"{prefix}phone": phone})
    if re.fullmatch(r"[\W\d]*\d[\W\d]*", text):
        digits = re.sub(r"\D", "", text)
        found = Q(**{f"{prefix}phone__digits__contains": digits})
        if digits.startswith("8"):  # the trunk prefix that Russians dial in place of +7
            found |= Q(**{f"{prefix}phone__digits__startswith": f"7{digits[1:]}"})
        return found
    return None


def matching_name(text: str, *, prefix: str = "", field: str = "search_name") -> Q:
    """By parts of a `search_name` or by initials, in any order and case, with е and ё alike.

    Punctuation only parts the words, so any hyphen or apostrophe finds any other.
    """
    name, text, found = f"{prefix}{field}", text.lower().replace("ё", "е"), Q()
    for word, dot in re.findall(r"([^\W_ʼ]+)(\.?)", text) or [(each, "") for each in text.split()]:
        if dot and len(word) == 1 and word.isalpha():
            found &= Q(**{f"{name}__regex": f"(^|[ .-]){word}"})
        else:
            found &= Q(**{f"{name}__contains": word})
    return found


def matching(text: str, *, prefix: str = "") -> Q:
    return matching_phone(text, prefix=prefix) or matching_name(text, prefix=prefix)


def matching_card(text: str, *, prefix: str = "") -> Q:
    """By its phone, or by its name, personnel number and office."""
    by_words = matching_name(text, prefix=prefix, field="search_text")
    return by_words | (matching_phone(text, prefix=prefix) or Q())


def user_ids(search: str) -> QuerySet[Any]:
    """A subquery over every account's present name and phone. An agency searches `known_ids`."""
    return User.objects.filter(matching(search)).values("id")
