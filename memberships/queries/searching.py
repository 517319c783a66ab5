"""Finding people by what a manager types."""

import re
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet, Value

from memberships.lib import phones
from memberships.models import Card, User
from memberships.models.card import SEARCHED_TRIGRAMS
from memberships.schema import AgencyTrigrams

_FEW = 200


def matching_phone(text: str, *, prefix: str = "") -> Q | None:
    """Return the condition that a phone matches `text`, a whole or partial number in any format.

    Return None if `text` does not look like a number.
    """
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
    """Return the condition that a name contains each word or initial of `text`, in any order.

    Case is ignored, and ё is read as е. Punctuation only separates words, so any hyphen or
    apostrophe matches any other.
    """
    name, found = f"{prefix}{field}", Q()
    for word, dot in _words(text):
        if dot and len(word) == 1 and word.isalpha():
            found &= Q(**{f"{name}__regex": f"(^|[ .-]){word}"})
        else:
            found &= Q(**{f"{name}__contains": word})
    return found


def _words(text: str) -> list[tuple[str, str]]:
    """Split a search into pairs of a lower-case word and the dot that follows it, or ""."""
    text = text.lower().replace("ё", "е")
    return re.findall(r"([^\W_ʼ]+)(\.?)", text) or [(each, "") for each in text.split()]


def matching(text: str, *, prefix: str = "") -> Q:
    return matching_phone(text, prefix=prefix) or matching_name(text, prefix=prefix)


def matching_card(company_id: UUID, text: str, *, prefix: str = "") -> Q:
    """Return the condition that a card's phone, name, personnel number or office matches."""
    found = matching_name(text, prefix=prefix, field="search_text")
    by_phone = matching_phone(text, prefix=prefix) or Q()
    few = _few_cards(company_id, re.sub(r"^\W*8", "", text))  # An 8 may stand for +7.
    among_few = Q() if few is None else Q(**{f"{prefix}id__in": few})
    if phones.normalise_or_none(text):  # A whole number has its own index, and many spellings.
        return found & among_few | by_phone
    return (found | by_phone) & among_few


def _few_cards(company_id: UUID, text: str) -> list[UUID] | None:
    """Return the ids of the agency's cards that could match, or None if many could.

    If the words are common on the platform, PostgreSQL fills a page by walking the agency's cards
    in order. That is quick only if they are common in this agency too.
    """
    if not (words := [word for word, _dot in _words(text) if len(word) >= 3]):
        return None
    cards = Card.objects.alias(trigrams=SEARCHED_TRIGRAMS)
    for word in words:
        cards = cards.filter(trigrams__contains=AgencyTrigrams(Value(company_id), Value(word)))
    found = list(cards.values_list("id", flat=True)[: _FEW + 1])
    return found if len(found) <= _FEW else None


def user_ids(search: str) -> QuerySet[Any]:
    """Return a subquery of the ids of all accounts whose present name or phone matches.

    For a search by an agency, use `known_ids`.
    """
    return User.objects.filter(matching(search)).values("id")
