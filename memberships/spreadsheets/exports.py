from collections.abc import Iterator
from typing import IO, TypeVar
from zoneinfo import ZoneInfo

from django.db.models import Model, QuerySet
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from memberships import audit, phones
from memberships.models import AuditEntry, Membership
from memberships.spreadsheets.writing import Cell, write

M = TypeVar("M", bound=Model)

_CHUNK = 2000


def roster(memberships: QuerySet[Membership], zone: ZoneInfo, file_format: str) -> IO[bytes]:
    """A date cell holds neither an offset nor microseconds, so two more columns keep them."""

    def line(membership: Membership) -> list[Cell]:
        period = [at and at.astimezone(zone) for at in (membership.joined_at, membership.left_at)]
        return [
            membership.agent_user.full_name,
            phones.display(membership.agent_user.phone),
            membership.get_status_display(),
            *period,
            membership.get_leave_reason_display(),
            *(at and at.isoformat() for at in period),
        ]

    headings = [_("Full name"), _("Phone"), _("Status"), _("Joined"), _("Left"), _("Reason")]
    headings += [_("Joined (exact)"), _("Left (exact)")]
    return write(file_format, headings, map(line, _in_chunks(memberships)))


def audit_log(entries: QuerySet[AuditEntry], zone: ZoneInfo, file_format: str) -> IO[bytes]:
    def line(entry: AuditEntry) -> list[Cell]:
        people = [str(person or "") for person in (entry.actor, entry.subject)]
        return [entry.at.astimezone(zone), audit.sentence(entry), *people, entry.action]

    headings = [capfirst(_("when")), _("What happened"), _("Who did it"), _("To whom"), _("Code")]
    return write(file_format, headings, map(line, _in_chunks(entries)))


def invitation_template() -> IO[bytes]:
    """Its columns are formatted as text, so that Excel leaves the numbers as they are typed."""
    return write("xlsx", [_("Phone"), _("Full name")], [])


def _in_chunks(rows: QuerySet[M]) -> Iterator[M]:
    """Without server-side cursors, `iterator` would hold every row in the driver's memory."""
    ids = list(rows.values_list("pk", flat=True))
    for start in range(0, len(ids), _CHUNK):
        yield from rows.filter(pk__in=ids[start : start + _CHUNK])
