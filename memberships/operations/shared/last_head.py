"""An agency always keeps a head who can work."""

from uuid import UUID

from memberships.errors import LastAgencyHead
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.standing import Standing
from memberships.queries import is_last_head
from memberships.vocabulary import Role
from outbox import db


def keep_a_head(person: Standing, *company_ids: UUID) -> None:
    """Refuse if this person is the last head of any of these agencies.

    Each agency that they head is locked, so that two heads cannot leave at once, each counting on
    the other to stay.
    """
    for company_id in sorted(company_ids):
        if (Role.HEAD, company_id) in person.roles:
            lock_company(company_id)
            person.now = db.now()
            if is_last_head(company_id, person.user.id):
                raise LastAgencyHead
