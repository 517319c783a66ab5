"""The transaction in which every operation runs. Other contexts use it for their own too."""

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
    # There is no row to lock yet, so two requests can both find one of these values unused.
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
    """Run one business step in a transaction, and turn expected database errors into refusals.

    Use it as a decorator or as a `with` block. Operations check their rules first, so the database
    rejects only what a race let through, and the caller gets the refusal that the check would have
    given. Any other constraint violation is a bug, and is raised unchanged.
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
