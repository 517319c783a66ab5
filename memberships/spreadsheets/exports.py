from collections.abc import Iterator
from typing import IO, Any, TypeVar
from zoneinfo import ZoneInfo

from django.db.models import Model, QuerySet
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from memberships import audit, phones
from memberships.models import AuditEntry, Card
from memberships.spreadsheets.writing import Cell, write
from memberships.vocabulary import MembershipStatus

M = TypeVar("M", bound=Model)

_CHUNK = 2000


def team(cards: QuerySet[Card], zone: ZoneInfo, file_format: str) -> IO[bytes]:
    """A date cell holds neither an offset nor microseconds, so two more columns keep them."""

    def line(card: Card) -> list[Cell]:
        moments = [at and at.astimezone(zone) for at in (card.listed_from, card.listed_until)]
        dates = list(zip((card.started_on, card.ended_on), moments, strict=True))
        status = MembershipStatus.LEFT if card.listed_until else MembershipStatus.ACTIVE
        is_corrected = card.membership_id and (card.started_on or card.ended_on)
        return [
            card.full_name,
            phones.display(card.phone),
            str(status.label),
            *(on_paper or moment for on_paper, moment in dates),
            card.get_listed_reason_display(),
            card.personnel_number,
            card.office,
            _("corrected") if is_corrected else "",
            *(moment and moment.isoformat() for moment in moments),
        ]

    headings = [_("Full name"), _("Phone"), _("Status"), _("Joined"), _("Left"), _("Reason")]
    headings += [_("Personnel number"), _("Office"), _("Dates")]
    headings += [_("Joined (exact)"), _("Left (exact)")]
    chunks = in_chunks(cards.select_related("membership"))
    return write(file_format, headings, (line(card) for chunk in chunks for card in chunk))


def audit_log(entries: QuerySet[AuditEntry], zone: ZoneInfo, file_format: str) -> IO[bytes]:
    return write(file_format, _log_headings(), (line for _entry, line in _log_lines(entries, zone)))


def platform_log(entries: QuerySet[AuditEntry], zone: ZoneInfo, file_format: str) -> IO[bytes]:
    lines = ([*line, str(entry.company or "")] for entry, line in _log_lines(entries, zone))
    return write(file_format, [*_log_headings(), _("Agency")], lines)


def _log_headings() -> list[str]:
    return [capfirst(_("when")), _("What happened"), _("Who did it"), _("To whom"), _("Code")]


def _log_lines(
    entries: QuerySet[AuditEntry], zone: ZoneInfo
) -> Iterator[tuple[AuditEntry, list[Cell]]]:
    for chunk in in_chunks(entries):
        audit.add_texts(chunk)
        for entry in chunk:
            people = [str(person or "") for person in (entry.known_actor, entry.known_subject)]
            yield entry, [entry.at.astimezone(zone), entry.text, *people, entry.action]


def invitation_template() -> IO[bytes]:
    """Its columns are formatted as text, so that Excel leaves the numbers as they are typed."""
    return write("xlsx", [_("Phone"), _("Full name")], [])


def in_chunks(rows: QuerySet[M]) -> Iterator[list[Any]]:
    """Without server-side cursors, `iterator` would hold every row in the driver's memory."""
    ids = list(rows.values_list("pk", flat=True))
    for start in range(0, len(ids), _CHUNK):
        chunk = ids[start : start + _CHUNK]
        found = {row.pk: row for row in rows.filter(pk__in=chunk)}
        yield [found[pk] for pk in chunk if pk in found]
