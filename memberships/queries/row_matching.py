"""Matches the rows of a staff list to an agency's people. Every import uses this module.

A row is matched by personnel number, then by phone. A name alone matches only a past period with
the same dates, or a card that has neither an account nor a phone. For anyone else it is a
suggestion.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import chain, islice
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import F, Func, Q, Value
from django.db.models.functions import Coalesce, Replace, Upper
from django.utils.translation import gettext as _

from memberships import access
from memberships.lib import names, phones
from memberships.lib.periods import overlap
from memberships.models import Card, Company, ImportRow, Invitation, User
from memberships.queries.invited import open_invitations
from memberships.queries.team import plain_cards

_NAMESAKES = 50
"""The most cards or invitations to consider for one name."""
_SAME_DAYS = 20
"""The most cards to consider for one pair of a first and a last day."""


class Listed(NamedTuple):
    """What a row says of its person."""

    phone: str
    number: str
    name: str
    first_day: date | None
    last_day: date | None
    is_returned: bool = False
    card_id: UUID | None = None
    """The card that the row was matched to when the whole list was compared with the team."""

    @classmethod
    def of(cls, row: ImportRow) -> "Listed":
        card = row.fields
        number = names.number_key(row.personnel_number)
        days = card.get("started_on"), card.get("ended_on")
        return cls(row.phone, number, row.full_name, *days, row.is_returned, row.matched_id)


@dataclass
class Person:
    """The cards and the open invitation that the agency has for a row's person."""

    live: Card | None = None
    ended: list[Card] = field(default_factory=list)
    invitation: Invitation | None = None
    conflict: str = ""
    """The message that says why the row's person cannot be identified, if they cannot."""
    suspects: list[Card] = field(default_factory=list)
    """The open cards that a conflicting row may be about."""


class Team:
    """An index of an agency's cards and open invitations.

    If `rows` is given, it loads only those that the rows may be about.
    """

    def __init__(
        self, rights: access.Rights, company: Company, rows: Collection[ImportRow] | None = None
    ) -> None:
        self._zone = company.zone
        cards = plain_cards(rights).filter(is_mistake=False).order_by("listed_from")
        pending = rights.limit(open_invitations())
        renumbered = cards.exclude(listed_until=None).annotate(
            present=Coalesce("agent_user__phone", "former_holder__phone")
        )
        if rows is not None:
            holders = User.objects.filter(phone__in={row.phone for row in rows} - {""})
            renumbered = renumbered.filter(Q(agent_user__in=holders) | Q(former_holder__in=holders))
        present = dict(
            renumbered.filter(~Q(phone=F("present")), present__gt="").values_list("id", "present")
        )
        if rows is not None:
            numbers = {row.personnel_number for row in rows} - {""}
            by_phone = Q(phone__in={row.phone for row in rows} - {""})
            pending = pending.filter(by_phone | Q(card__personnel_number__in=numbers))
            cards = cards.alias(number=_NUMBER_KEY).filter(_about(rows) | Q(id__in=present))
        self._by_phone: dict[str, list[Card]] = defaultdict(list)
        self._by_number: dict[str, list[Card]] = defaultdict(list)
        self._by_name: dict[names.NameKey, list[Card]] = defaultdict(list)
        self._by_shorter_name: dict[names.NameKey, list[Card]] = defaultdict(list)
        self._by_days: dict[tuple[date | None, date | None], list[Card]] = defaultdict(list)
        for card in cards.defer("search_name", "search_text"):
            if card.listed_until or not card.phone:
                self._by_days[card.days(self._zone)].append(card)
            for phone in {card.phone, present.get(card.id, "")}:
                self._by_phone[phone].append(card)
            self._by_number[names.number_key(card.personnel_number)].append(card)
            self._by_name[names.key(card.full_name)].append(card)
            for key in names.shorter_keys(card.full_name):
                self._by_shorter_name[key].append(card)
        self._invited = {each.phone: each for each in pending}
        self._invited_by_number = {_number_on(each): each for each in self._invited.values()}
        self._invited_by_name: dict[names.NameKey, list[Invitation]] = defaultdict(list)
        for sent in self._invited.values():
            if len(name := names.key(sent.full_name)) > 1 and not sent.for_card_id:
                self._invited_by_name[name].append(sent)
        for index in (self._by_phone, self._by_number, self._invited_by_number):
            index.pop("", None)

    def find(self, row: Listed) -> Person:
        by_phone, by_number = self._by_phone.get(row.phone, []), self._by_number.get(row.number, [])
        theirs = [card for card in by_phone if not self._is_a_successors(row, card)]
        theirs += [card for card in by_number if self._is_theirs_by_number(row, card)]
        theirs += [card for card in self.namesakes(row) if self._is_same_period(row, card)]
        if all(card.listed_until for card in theirs):
            theirs += [card for card in self.namesakes(row) if _is_known_only_by_name(row, card)]
        theirs += (
            [card for card in self.misspelt(row) if card.id == row.card_id] if row.card_id else []
        )
        cards = sorted(set(theirs), key=lambda card: card.listed_from)
        working = [card for card in cards if card.listed_until is None]
        working = [card for card in working if card in by_phone and card in by_number] or working
        ended = [card for card in cards if card.listed_until]
        person = Person(next(iter(working), None), ended, self._invited.get(row.phone))

        if (live := person.live) and live in by_phone and live in by_number:
            is_belied = names.are_unrelated(row.name, live.full_name)
            if is_belied and self._may_be_meant(row, live):
                return Person(conflict=_conflict([live], by_phone), suspects=[live])
        else:
            holders = [card for card in by_number if self._may_be_meant(row, card)]
            suspects = list(dict.fromkeys(holders + working))
            is_belied = any(self._belies(row, card, holders) for card in by_phone)
            if is_belied or suspects != working[:1]:
                return Person(conflict=_conflict(holders, by_phone), suspects=suspects)
        if (sent := person.invitation) and names.are_unrelated(row.name, sent.full_name):
            if row.last_day:  # The number has passed from this leaver to a newcomer.
                person.invitation = None
            elif row.is_returned:
                return Person(conflict=_conflict([], [sent.full_name]))
        if not (person.live or person.invitation):
            self._find_invitation(row, person)
        return person

    def namesakes(self, row: Listed) -> list[Card]:
        """Return the cards with the row's name in any form, and no different personnel number."""
        if not row.name:
            return []
        longer = self._by_shorter_name.get(names.key(row.name), [])
        shorter = (self._by_name.get(key, []) for key in names.shorter_keys(row.name))
        found = dict.fromkeys(islice(chain(longer, *shorter), _NAMESAKES))
        return [card for card in found if not has_another_number(row, card)]

    def misspelt(self, row: Listed) -> list[Card]:
        """Return the cards with exactly the row's dates and nearly its name.

        A card with a different personnel number or phone is left out.
        """
        same_days = self._by_days.get((row.first_day, row.last_day), [])[:_SAME_DAYS]
        return [
            card
            for card in same_days
            if not (has_another_number(row, card) or _has_another_phone(row, card))
            and names.are_alike(row.name, card.full_name)
        ]

    def works_at(self, phone: str, *, name: str | None = None) -> bool:
        working = (card for card in self._by_phone.get(phone, []) if card.listed_until is None)
        return any(name is None or names.are_same(name, card.full_name) for card in working)

    def invited_namesakes(self, row: Listed) -> list[Invitation]:
        """Return the open invitations with the row's name and no different personnel number."""
        found = self._invited_by_name.get(names.key(row.name), [])[:_NAMESAKES]
        return [
            each for each in found if not (row.number and _number_on(each) not in ("", row.number))
        ]

    def day(self, moment: datetime | None) -> date:
        return moment.astimezone(self._zone).date() if moment else date.max

    def overlapping(self, row: Listed, cards: Iterable[Card]) -> list[Card]:
        if row.first_day is None:
            return [c for c in cards if row.last_day == self.day(c.listed_until)]
        first, last, found = row.first_day, row.last_day or date.max, []
        for card in cards:
            began, ended = self.day(card.listed_from), self.day(card.listed_until)
            is_one_day = card.membership_id and first <= began == ended == last
            if overlap((first, last), (began, ended)) or is_one_day:
                found.append(card)
        return [card for card in found if not card.is_withdrawn]

    def is_history(self, row: Listed, live: Card) -> bool:
        """Return whether the row's period ended before the open card `live` began."""
        return row.last_day is not None and row.last_day < self.day(live.listed_from)

    def _may_be_meant(self, row: Listed, card: Card) -> bool:
        return card.listed_until is None and not self.is_history(row, card)

    def _is_a_successors(self, row: Listed, card: Card) -> bool:
        """Return whether a card with the row's phone belongs to a later holder of that number.

        An agency's own SIM card passes from a leaver to a newcomer.
        """
        is_later = card.listed_until is None and self.is_history(row, card)
        return is_later and not names.may_be_same(row.name, card.full_name)

    def _is_theirs_by_number(self, row: Listed, card: Card) -> bool:
        """Return whether a card with the row's personnel number belongs to the row's person.

        The number may since have been given to someone else, so the names must not conflict.
        """
        if card.is_erased:
            return bool(self.overlapping(row, [card]))
        if _has_another_phone(row, card):
            return not (row.name and card.full_name) or names.are_same(row.name, card.full_name)
        if row.first_day == self.day(card.listed_from):
            return not names.are_unrelated(row.name, card.full_name)
        return names.may_be_same(row.name, card.full_name)

    def _is_same_period(self, row: Listed, card: Card) -> bool:
        if card.listed_until is None:
            return False
        same_start = row.first_day == self.day(card.listed_from)
        return same_start or bool(
            not _has_another_phone(row, card) and self.overlapping(row, [card])
        )

    def _belies(self, row: Listed, card: Card, holders: list[Card]) -> bool:
        """Return whether a card with the row's phone clearly belongs to someone else."""
        if names.may_be_same(row.name, card.full_name):
            return False
        if card.listed_until is None:
            # A name from the person's own profile may be anything, unlike one the agency wrote.
            is_another = names.are_unrelated(row.name, card.full_name) and (
                card.name_is_set or row.is_returned
            )
            return self._may_be_meant(row, card) and (is_another or has_another_number(row, card))
        return any(holder.agent_user_id != card.agent_user_id for holder in holders)

    def _find_invitation(self, row: Listed, person: Person) -> None:
        sent = self._invited_by_number.get(row.number)
        if sent is None or not names.may_be_same(row.name, sent.full_name):
            return
        if row.phone and not row.last_day:
            message = _("This person is already invited at %s. Revoke that invitation first.")
            person.conflict = message % phones.display(sent.phone)
        else:
            person.invitation = sent


def described(card: Card) -> str:
    return f"{card.full_name} {phones.display(card.phone)}".strip()


def _conflict(holders: list[Card], by_phone: Sequence[object]) -> str:
    told = [_("The personnel number is that of %s.") % described(card) for card in holders[:3]]
    told += [_("The phone is that of %s.") % card for card in by_phone[-1:]]
    return " ".join([*told, _("Correct the row, or the card.")])


def _is_known_only_by_name(row: Listed, card: Card) -> bool:
    is_same_start = not (row.first_day and card.started_on) or row.first_day == card.started_on
    return card.is_unclaimed and not card.phone and is_same_start


def has_another_number(row: Listed, card: Card) -> bool:
    number = names.number_key(card.personnel_number)
    return bool(row.number and number) and not names.are_same_numbers(row.number, number)


def _has_another_phone(row: Listed, card: Card) -> bool:
    return bool(row.phone and card.phone) and row.phone != card.phone


def _number_on(invitation: Invitation) -> str:
    return names.number_key(invitation.card.get("personnel_number", ""))


_NUMBER_KEY = Func(Upper(Replace("personnel_number", Value(" "))), Value("0-"), function="ltrim")
"""`names.number_key` in SQL. It only narrows a query: the match itself is made in Python."""


def _about(rows: Collection[ImportRow]) -> Q:
    """Return the condition that a card may be about one of these rows.

    That covers the cards that were matched when the whole list was compared, and any with a row's
    phone, number or name, which may have been added since.
    """
    keys: dict[str, set[Any]] = {
        "id": {row.matched_id for row in rows},
        "phone": {row.phone for row in rows},
        "number": {names.number_key(row.personnel_number) for row in rows},
        "full_name": {row.full_name for row in rows},
    }
    either = (Q((f"{name}__in", values - {"", None})) for name, values in keys.items())
    return Q(*either, _connector=Q.OR)
