"""Which events an agency may hear of. Its webhooks and its feed both ask here."""

from uuid import UUID

import msgspec

from memberships.contracts import (
    AccessChanged,
    CredentialChanged,
    DecisionMade,
    NoticeRaised,
    UserChanged,
)
from outbox.contract import contracts

_ABOUT_USERS = (UserChanged, AccessChanged, NoticeRaised, CredentialChanged, DecisionMade)


class _About(msgspec.Struct, rename="pascal"):
    company_id: UUID | None = None
    origin_agency_company_id: UUID | None = None


def topics() -> list[str]:
    """Return the topics that an agency may receive.

    Topics about users are left out, since they would reveal what a user does outside the agency.
    """
    return [topic for topic, contract in contracts().items() if contract not in _ABOUT_USERS]


def agency_of(payload: bytes | str) -> UUID | None:
    about = msgspec.json.decode(payload, type=_About)
    return about.company_id or about.origin_agency_company_id
