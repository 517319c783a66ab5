"""Matches an account in another system to one of an agency's present or past people."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import NamedTuple
from uuid import UUID

from django.db.models import Case, F, When
from django.db.models.functions import Coalesce

from memberships.lib import names
from memberships.models import Card
from memberships.models.card import COUNTED

_MOST_ALIKE = 20
"""The most people to consider among those who share a phone, an e-mail, a number or a name."""


class Match(NamedTuple):
    card_id: UUID | None = None
    is_sure: bool = False


class People:
    """An index of an agency's people by phone, e-mail address, personnel number and name.

    A person may have several cards, and is identified by the id of the latest.
    """

    def __init__(self, company_id: UUID) -> None:
        counted = Card.objects.filter(COUNTED, company=company_id)
        confirmed = When(
            listed_until=None, agent_user__email_confirmed=True, then="agent_user__email"
        )
        rows = counted.order_by(F("listed_until").desc(nulls_first=True), "id").values_list(
            *("id", "listed_until", "full_name", "phone", "personnel_number", "email"),
            Case(confirmed),
            Coalesce("agent_user", "manager", "former_holder"),
        )
        self.latest: dict[UUID, UUID] = {}
        """For each card's id, the id of the same person's latest card."""
        self._names: list[tuple[str, UUID]] = []
        self._marked: dict[Hashable, dict[UUID, str]] = defaultdict(dict)
        by_account: dict[UUID | None, UUID] = {}
        for id_, until, name, phone, number, email, own_email, user_id in rows:
            marks = _marks([phone], [email, own_email or ""], number)
            later = until and (by_account.get(user_id) or self._namesake_among(marks, name))
            self.latest[id_] = person = later or id_
            self._names.append((name, person))
            if user_id:
                by_account.setdefault(user_id, person)
            for mark in marks:
                if len(self._marked[mark]) < _MOST_ALIKE:
                    self._marked[mark].setdefault(person, name)

    def find(self, phones: Iterable[str], emails: Iterable[str], number: str, name: str) -> Match:
        """Return the person who best matches these details, if anyone does.

        The match is sure if the phones, e-mail addresses and personnel number point to exactly one
        person, and the name may be theirs.
        """
        marks = _marks(phones, emails, number)
        marked = [*dict.fromkeys(each for mark in marks for each in self._marked.get(mark, ()))]
        named = self._named(name)
        both = [each for each in marked if each in named]
        has_other_name = any(
            _is_anothers(name, known)
            for mark in marks
            for known in self._marked.get(mark, {}).values()
        )
        if len(marked) == 1 and (both or not (named or has_other_name)):
            return Match(marked[0], is_sure=True)
        return Match(next(iter(both or (named if len(named) == 1 else marked)), None))

    def _namesake_among(self, marks: list[Hashable], name: str) -> UUID | None:
        sharing = (pair for mark in marks for pair in self._marked.get(mark, {}).items())
        return next((id_ for id_, other in sharing if names.are_same(name, other)), None)

    def _named(self, name: str) -> list[UUID]:
        whole, shorter = self._by_name
        found = [*shorter.get(names.key(name), ())]
        found += [each for key in names.shorter_keys(name) for each in whole.get(key, ())]
        return [*dict.fromkeys(found)] if len(names.key(name)) > 1 else []

    @cached_property
    def _by_name(self) -> tuple[dict[names.NameKey, list[UUID]], dict[names.NameKey, list[UUID]]]:
        whole, shorter = (
            defaultdict[names.NameKey, list[UUID]](list),
            defaultdict[names.NameKey, list[UUID]](list),
        )
        for name, person in self._names:
            for index, keys in [(whole, [names.key(name)]), (shorter, [*names.shorter_keys(name)])]:
                for key in keys:
                    index[key] += [person] * (len(index[key]) < _MOST_ALIKE)
        return whole, shorter


def _marks(phones: Iterable[str], emails: Iterable[str], number: str) -> list[Hashable]:
    numbers = [("number", names.number_key(number))] if number else []
    return [*filter(None, [*phones, *map(str.lower, emails)]), *numbers]


def _is_anothers(name: str, known: str) -> bool:
    """Return whether two names are clearly different people's.

    Names in different alphabets cannot be compared, so for them the answer is False.
    """
    return name.isascii() == known.isascii() and names.are_unrelated(name, known)
