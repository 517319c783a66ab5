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


def matching_name(text: str, *, prefix: str = "") -> Q:
    """By parts of a `search_name`, in any order and case, and with е and ё alike."""
    words = text.lower().replace("ё", "е").split()
    return Q(*(Q(**{f"{prefix}search_name__contains": word}) for word in words))


def matching(text: str, *, prefix: str = "") -> Q:
    return matching_phone(text, prefix=prefix) or matching_name(text, prefix=prefix)


def user_ids(search: str) -> QuerySet[Any]:
    """A subquery, for a context that filters its own rows by a person's name or phone."""
    return User.objects.filter(matching(search)).values("id")
