"""Writes the audit log, and reads its entries as sentences."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import TextChoices
from django.utils import formats, timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from memberships import phones
from memberships.models import AuditEntry
from memberships.vocabulary import Role, UserType
from outbox import db


class Action(TextChoices):
    """Each code, with its sentence."""

    JOINED = "membership.joined", _("%(subject)s joined the agency.")
    LEFT = "membership.left", _("%(subject)s left the agency by choice.")
    TERMINATED = "membership.terminated", _("%(actor)s terminated %(subject)s.")
    IMPORTED = "membership.imported", _("A period of work of %(subject)s was imported.")
    SCHEDULED = (
        "termination.scheduled",
        _("%(actor)s scheduled the termination of %(subject)s for %(effectiveAt)s."),
    )
    SCHEDULE_CANCELLED = (
        "termination.cancelled",
        _("%(actor)s cancelled the scheduled termination of %(subject)s."),
    )
    SCHEDULE_BLOCKED = (
        "termination.blocked",
        _("The scheduled termination of %(subject)s could not be carried out."),
    )
    HANDED_OVER = (
        "work.handed_over",
        _("%(actor)s handed over the live work of %(subject)s (items: %(count)s)."),
    )
    INVITED = "invitation.sent", _("%(actor)s invited %(phone)s.")
    RESENT = "invitation.resent", _("%(actor)s sent the invitation to %(phone)s again.")
    ACCEPTED = "invitation.accepted", _("The invitation to %(phone)s was accepted.")
    DECLINED = "invitation.declined", _("The invitation to %(phone)s was declined.")
    REVOKED = "invitation.revoked", _("%(actor)s revoked the invitation to %(phone)s.")
    EXPIRED = "invitation.expired", _("The invitation to %(phone)s expired.")
    APPOINTED = "manager.appointed", _("%(actor)s gave %(subject)s the role “%(role)s”.")
    REMOVED = "manager.removed", _("%(actor)s took the role “%(role)s” from %(subject)s.")
    COMPANY_CREATED = "company.created", _("%(actor)s created the agency.")
    COMPANY_CHANGED = "company.changed", _("%(actor)s changed the agency's settings.")
    SUSPENDED = "company.suspended", _("%(actor)s suspended the agency.")
    REACTIVATED = "company.reactivated", _("%(actor)s reactivated the agency.")
    USER_CREATED = "user.created", _("An account was created for %(subject)s.")
    TYPE_CHANGED = "user.type_changed", _("The account type of %(subject)s became “%(type)s”.")
    AGENCY_SELECTED = "user.agency_selected", _("%(subject)s selected an agency to work in.")
    PROFILE_CHANGED = "user.profile_changed", _("%(subject)s changed their profile.")
    PHONE_CHANGED = (
        "user.phone_changed",
        _("%(actor)s changed the phone of %(subject)s from %(oldPhone)s to %(phone)s."),
    )
    BLOCKED = "user.blocked", _("%(actor)s blocked the account of %(subject)s.")
    UNBLOCKED = "user.unblocked", _("%(actor)s unblocked the account of %(subject)s.")
    LOCKOUT_LIFTED = "user.lockout_lifted", _("%(actor)s lifted the lock-out of %(subject)s.")
    PASSWORD_LINK = "user.password_link", _("A password link was requested for %(subject)s.")
    PASSWORD_SET = "user.password_set", _("%(subject)s set a new password.")
    CREDENTIAL_ISSUED = "credential.issued", _("The service credential “%(name)s” was issued.")
    CREDENTIAL_REVOKED = "credential.revoked", _("The service credential “%(name)s” was revoked.")
    COMMISSION_PAID = (
        "commission.paid",
        _("%(actor)s marked %(amount)s for “%(deal)s” as paid to %(subject)s."),
    )
    COMMISSION_ADJUSTED = (
        "commission.adjusted",
        _("%(actor)s adjusted the commission of %(subject)s for “%(deal)s” by %(amount)s."),
    )


def entry(
    action: Action,
    *,
    at: datetime,
    actor_id: UUID | None,
    subject_id: UUID | None = None,
    company_id: UUID | None = None,
    **data: Any,
) -> dict[str, Any]:
    return {
        "at": at,
        "action": action.value,
        "actor_id": actor_id,
        "subject_id": subject_id,
        "company_id": company_id,
        "data": data,
    }


def write(*entries: dict[str, Any]) -> None:
    db.insert(AuditEntry, entries)


_SHOWN: dict[str, Any] = {
    "phone": phones.display,
    "oldPhone": phones.display,
    "role": lambda value: Role(value).label,
    "type": lambda value: UserType(value).label,
    "effectiveAt": lambda value: formats.date_format(
        timezone.localtime(datetime.fromisoformat(value)), "SHORT_DATETIME_FORMAT"
    ),
}


def add_texts(rows: Iterable[Any]) -> None:
    for row in rows:
        row.text = sentence(row)


def sentence(row: AuditEntry) -> str:
    """The entry in the current language and time zone."""
    values = {name: _SHOWN.get(name, str)(value) for name, value in row.data.items()}
    actor = row.actor or gettext("The platform")
    text = Action(row.action).label % {**values, "actor": actor, "subject": row.subject}
    if note := row.data.get("note"):
        text += " " + gettext("Note: %(note)s") % {"note": note}
    return text
