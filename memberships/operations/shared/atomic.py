"""What makes a function an operation. Other contexts use it for theirs."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import DatabaseError, transaction

from memberships import errors
from outbox import db, waits

_BY_CONSTRAINT: dict[str, type[errors.Refusal]] = {
    "ux_agent_memberships_active_agent_company": errors.AlreadyInAgency,
    "am2_history_is_kept": errors.InvalidMembershipState,
    "am3_left_at_consistency": errors.InvalidMembershipState,
    "am4_agent_type_required": errors.TypeMismatch,
    "am5_company_is_agency": errors.TypeMismatch,
    "am5_company_is_active": errors.CompanySuspended,
    # No row exists to lock, so two requests can both find these free.
    "ux_cards_unclaimed_phone": errors.ConcurrencyConflict,
    "ux_users_phone": errors.ConcurrencyConflict,
    "ux_users_external_id": errors.ConcurrencyConflict,
    "ux_companies_external_id": errors.ConcurrencyConflict,
    "users_pkey": errors.ConcurrencyConflict,
    "companies_pkey": errors.ConcurrencyConflict,
    "ux_outside_links": errors.ConcurrencyConflict,
    "ux_credential_name": errors.ConcurrencyConflict,
}
_LOST_RACE = {"40001", "40P01"}  # serialisation failure, deadlock
_LOCK_NOT_HAD = "55P03"


@contextmanager
def operation() -> Iterator[None]:
    """One business step, as a decorator or a block: it commits whole or not at all.

    Operations check first, so the database refuses only what a race let through, and the caller
    gets the same refusal. Any other broken constraint is a fault of ours, and is raised as it is.
    """
    try:
        with transaction.atomic():
            yield
    except DatabaseError as error:
        if isinstance(error, waits.LockTimeout) or db.sqlstate(error) == _LOCK_NOT_HAD:
            raise errors.Unavailable from error
        if db.sqlstate(error) in _LOST_RACE:
            raise errors.ConcurrencyConflict from error
        if refusal := _BY_CONSTRAINT.get(db.constraint_name(error)):
            raise refusal from error
        raise
