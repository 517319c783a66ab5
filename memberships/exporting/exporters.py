"""What each exported file holds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import IO, Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from memberships import access, queries
from memberships.access import Actor, Rights
from memberships.lib import phones, reasons
from memberships.models import AuditEntry, Card, ImportRow
from memberships.models.card import Trait, card_fields
from memberships.spreadsheets.table import CONTEXT_SEPARATOR
from memberships.spreadsheets.writing import Cell, write
from memberships.vocabulary import MembershipStatus
from outbox import db

_CHUNK = 1000
_OTHER_FIELDS = [
    n for n in card_fields(Trait.DESCRIBES) if n not in ("full_name", "personnel_number", "note")
]
"""The card fields that have no fixed column in the team's file. The note is never exported."""

Lines = Iterable[Sequence[Cell]]


@dataclass(frozen=True)
class Exporter:
    """The base class for a kind of exported file, written in the current language and time zone.

    A worker may write the file. It then imports the class by its `path` and rebuilds it from its
    fields, so those must be serialisable as JSON.
    """

    @property
    def path(self) -> str:
        return f"{type(self).__module__}.{type(self).__name__}"

    def rows(self, rights: Rights) -> QuerySet:
        """Return all the rows that a caller with these rights may export."""
        raise NotImplementedError

    def headings(self) -> list[str]:
        raise NotImplementedError

    def lines(self, rows: list[Any]) -> Lines:
        raise NotImplementedError

    def last_lines(self) -> Lines:
        return ()

    def subtitle(self) -> str:
        """Return the text to put in the file's name in place of today's date, if any."""
        return ""

    def allowed_rows(self, actor: Actor, company_id: UUID | None) -> QuerySet:
        assert company_id
        return self.rows(access.require(actor, company_id, access.VIEW_OFFICE))

    def write(
        self,
        rows: QuerySet,
        ids: Sequence[Any],
        file_format: str,
        report: Callable[[int], None] = lambda done: None,
    ) -> IO[bytes]:
        """Return a file of the rows with these ids, in the order of the ids.

        The rows are read in chunks, since without server-side cursors `iterator` would hold them
        all in memory.
        """

        def lines() -> Iterator[Sequence[Cell]]:
            for start in range(0, len(ids), _CHUNK):
                report(start)
                chunk = [str(id_) for id_ in ids[start : start + _CHUNK]]
                found = {str(row.pk): row for row in rows.filter(pk__in=chunk)}
                yield from self.lines([found[id_] for id_ in chunk if id_ in found])
            yield from self.last_lines()

        return write(file_format, self.headings(), lines())


@dataclass(frozen=True)
class Team(Exporter):
    """The export of an agency's cards.

    A date cell holds neither a UTC offset nor microseconds, so two more columns give the exact
    moments.
    """

    on: str = ""
    """An ISO date, to export the team as it was on that day."""

    def subtitle(self) -> str:
        return self.on and _("as of %s") % self.on

    def rows(self, rights: Rights) -> QuerySet:
        cards = queries.cards_ever_seen(rights)
        if rights.office_ids is not None:
            cards = cards.annotate(is_own=Q(latest_office__in=rights.office_ids))
        if not self.on:
            return cards
        zone = queries.company(rights.company_id).zone
        return queries.Timeline(rights, zone, cards).on(date.fromisoformat(self.on))

    def headings(self) -> list[str]:
        headings = [
            _("Full name"),
            _("Phone"),
            _("Status today") if self.on else _("Status"),
            _("Joined"),
            _("Left"),
            _("Reason"),
        ]
        headings += [_("Personnel number"), _("Office"), _("Dates")]
        headings += [capfirst(str(Card.field(name).verbose_name)) for name in _OTHER_FIELDS]
        headings += [_("E-mail"), pgettext("column", "Why they left")]
        headings += [_("On the team on this date")] if self.on else []
        return [*headings, _("Joined (exact)"), _("Left (exact)")]

    def lines(self, rows: list[Any]) -> Lines:
        for row in rows:
            card = queries.as_seen(row, in_full=getattr(row, "is_own", True))
            moments = [
                at and timezone.localtime(at) for at in (card.listed_from, card.listed_until)
            ]
            dates = list(zip((card.started_on, card.ended_on), moments, strict=True))
            if not card.has_first_day:
                dates, moments[0] = [(None, None), dates[1]], None
            is_corrected = card.start_is_corrected or (card.membership_id and card.ended_on)
            yield [
                card.full_name,
                phones.display(card.phone),
                _status(card),
                *(on_paper or moment for on_paper, moment in dates),
                card.get_listed_reason_display() if card.is_counted else "",
                card.personnel_number,
                card.office_name,
                _("corrected") if is_corrected else "",
                *(getattr(card, name) for name in _OTHER_FIELDS),
                card.email,
                reasons.shown(card.left_because) if card.is_counted else "",
                *([date.fromisoformat(self.on)] if self.on else []),
                *(moment and moment.isoformat() for moment in moments),
            ]


def _status(card: queries.CardRow) -> str:
    """Return the text of a card's status. An import recognises each of these, in `meanings`."""
    if card.is_by_name_only:
        return ""
    if card.set_aside_as:
        return card.set_aside_as
    if card.listed_until:
        return str(MembershipStatus.LEFT.label)
    if card.leaves_at:
        return _("On notice") if card.leaves_at == card.resigns_at else _("Due to leave")
    if card.paused_since:
        return _("Paused")
    return _("Yet to start") if card.is_yet_to_start else str(MembershipStatus.ACTIVE.label)


class AuditLog(Exporter):
    def rows(self, rights: Rights) -> QuerySet:
        return queries.audit_log(rights)

    def headings(self) -> list[str]:
        return [capfirst(_("when")), _("What happened"), _("Who did it"), _("To whom"), _("Code")]

    def lines(self, rows: list[Any]) -> Lines:
        queries.add_audit_texts(rows)
        for entry in rows:
            people = [str(person or "") for person in (entry.known_actor, entry.known_subject)]
            yield [timezone.localtime(entry.at), entry.text, *people, entry.action]


class PlatformLog(AuditLog):
    def allowed_rows(self, actor: Actor, company_id: UUID | None) -> QuerySet:
        access.require_operator(actor)
        return AuditEntry.objects.select_related("company")

    def headings(self) -> list[str]:
        return [*super().headings(), _("Agency")]

    def lines(self, rows: list[Any]) -> Lines:
        for entry, line in zip(rows, super().lines(rows), strict=True):
            yield [*line, str(entry.company or "")]


class _OfImportRows(Exporter):
    def rows(self, rights: Rights) -> QuerySet:
        return rights.limit(ImportRow.objects.all(), by="job__company", needs=access.MANAGE_USERS)


@dataclass(frozen=True)
class BadRows(_OfImportRows):
    """The export of an import's bad rows, as `mending` lays them out, each with its error."""

    columns: list[str]

    def headings(self) -> list[str]:
        return [*self.columns, _("Import error")]

    def lines(self, rows: list[ImportRow]) -> Lines:
        for row in rows:
            padding = [""] * (len(self.columns) - len(row.cells))
            cells: list[str] = row.cells + padding
            *own, context = cells
            if row.is_history:
                context = CONTEXT_SEPARATOR.join(filter(None, [context, _("also listed at work")]))
            yield [*own, context, f"#{row.number}: {row.message}"]


@dataclass(frozen=True)
class Comparison(_OfImportRows):
    """The export of an import's rows with their outcomes, followed by the staff whom it lacks."""

    absent_ids: list[str]
    """The ids of the cards of those who work in the agency and are absent from the file."""

    def headings(self) -> list[str]:
        person = [_("Full name"), _("Phone"), _("Personnel number"), _("Position"), _("Office")]
        return [_("Result"), _("Row"), *person, _("First day"), _("Last day"), _("Details")]

    def lines(self, rows: list[ImportRow]) -> Lines:
        for row in rows:
            labels = (row.card.get(name) for name in ("personnel_number", "position", "office"))
            person = [row.full_name, phones.display(row.phone), *labels]
            days = row.first_day, row.last_day
            yield [str(row.get_outcome_display()), row.number, *person, *days, row.message]

    def last_lines(self) -> Lines:
        cards = Card.objects.filter(db.among("id", map(UUID, self.absent_ids)))
        for card in cards.order_by("search_name", "id"):
            labels = card.personnel_number, card.position, card.office_name
            person = [card.full_name, phones.display(card.phone), *labels]
            first_day = timezone.localdate(card.listed_from) if card.has_first_day else None
            yield [_("Working here, absent from the file"), None, *person, first_day, None, ""]


def invitation_template() -> IO[bytes]:
    """Return an empty spreadsheet for a list of people to invite.

    Its columns are formatted as text, so that Excel leaves the numbers as they are typed.
    """
    return write("xlsx", [_("Phone"), _("Full name")], [])
