from datetime import UTC, datetime
from typing import Any
from uuid import UUID

import msgspec

from memberships.audit.actions import Action
from memberships.models import AuditEntry
from memberships.models.card import audit_keys, card_fields
from outbox import db

_COLUMNS = [field.attname for field in AuditEntry._meta.concrete_fields if not field.primary_key]
CARD_KEYS = {name: audit_keys(name) for name in card_fields()}
CARD_KEYS["office_name"] = audit_keys("office")
"""The keys under which an audit entry about a card stores each field's new and old values."""


def entry(
    action: Action,
    *,
    at: datetime,
    actor_id: UUID | None,
    subject_id: UUID | None = None,
    company_id: UUID | None = None,
    **data: Any,
) -> AuditEntry:
    """Return an unsaved audit entry. `data` holds the values that the action's sentence names."""
    data |= {name: v.astimezone(UTC) for name, v in data.items() if isinstance(v, datetime)}
    return AuditEntry(
        at=at,
        action=action.value,
        actor_id=actor_id,
        subject_id=subject_id,
        company_id=company_id,
        data=msgspec.to_builtins(data),
    )


def write(*entries: AuditEntry) -> None:
    db.insert(AuditEntry, [{name: getattr(e, name) for name in _COLUMNS} for e in entries])
