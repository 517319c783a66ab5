"""An entry as a sentence."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.utils import formats, timezone
from django.utils.translation import gettext

from memberships import phones
from memberships.audit.actions import Action
from memberships.models import AuditEntry
from memberships.vocabulary import Role, UserType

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
