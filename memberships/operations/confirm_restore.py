"""What no event tells of, a restore cannot redo. So it is stopped until a head has checked it."""

from datetime import datetime
from uuid import UUID

from django.db.models import Max

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.contracts import NoticeRaised
from memberships.events import record
from memberships.models import AgencyKey, AuditEntry, Company, JoinRequest, Proof, ServiceCredential
from memberships.operations.atomic import operation
from memberships.operations.locks import lock_company
from memberships.operations.request_ends import close_requests
from outbox import db


def last_change() -> datetime | None:
    return AuditEntry.objects.aggregate(at=Max("at"))["at"]


def stop_keys() -> None:
    AgencyKey.objects.update(is_stopped=True)  # so that no timer blames the key's maker
    ServiceCredential.objects.update(is_stopped=True)


def end_proofs_and_requests(at: datetime) -> None:
    """Their owners may have revoked or withdrawn any of them since the backup."""
    Proof.objects.all().delete()
    record(*close_requests(JoinRequest.objects.all(), at), at=at)


def await_confirmation(moment: datetime, at: datetime) -> list[Company]:
    """Stop every key and payment, and tell the heads. Returns the agencies that have no head.

    An agency that has yet to confirm an earlier restore keeps the earlier moment.
    """
    Company.objects.filter(restored_to=None).update(restored_to=moment)
    stop_keys()
    end_proofs_and_requests(at)
    companies = Company.objects.in_bulk()
    heads = queries.manager_ids(companies)
    notices = [
        notice
        for id_, company in companies.items()
        for notice in NoticeRaised.to(heads[id_], "Restored", id_, company.restored_to)
    ]
    entries = [
        audit.entry(audit.Action.RECOVERED, at=at, actor_id=None, company_id=id_, moment=moment)
        for id_ in [None, *companies]
    ]
    record(*entries, *notices, at=at)
    return [company for id_, company in companies.items() if not heads[id_]]


@operation()
def confirm_restore(*, actor: Actor, company_id: UUID) -> None:
    """The agency's keys and webhooks work again, and commissions can be marked as paid."""
    access.authorise(actor, company_id, access.MANAGE_MANAGERS)
    access.require_person(actor)
    if (company := lock_company(company_id)).restored_to:
        company.restored_to = None
        company.save(update_fields=["restored_to"])
        action = audit.Action.RESTORE_CONFIRMED
        audit.write(audit.entry(action, at=db.now(), actor_id=actor.id, company_id=company_id))
