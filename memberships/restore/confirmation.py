"""Stops whatever a recovery cannot verify from events, until a head has confirmed the data."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Max, QuerySet

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.auth import signing
from memberships.contracts import NoticeRaised
from memberships.errors import Refusal
from memberships.events import record
from memberships.importing import imports
from memberships.models import (
    AgencyKey,
    AuditEntry,
    Company,
    Invitation,
    JoinRequest,
    Proof,
    ServiceCredential,
    User,
)
from memberships.operations import terminate_many
from memberships.operations.accounts import sign_everyone_out
from memberships.operations.invite import Invited, invite_many, revoke_all
from memberships.operations.reinstate import reinstate
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.request_ends import close_requests
from memberships.operations.staff import invite_cards
from memberships.ports.accounts import register
from outbox import db


def last_change() -> datetime | None:
    return AuditEntry.objects.aggregate(at=Max("at"))["at"]


def end_bearers(at: datetime) -> None:
    """End all sessions, tokens, proofs, invitations and requests, and stop the platform's keys.

    Any of them may have been revoked since the backup. Running imports and batches of terminations
    are stopped too. An agency's keys are only marked here: its `restored_to` is what stops them.
    """
    sign_everyone_out()
    signing.withdraw()
    # Otherwise `tell_of_stopped` would tell the heads that each key's maker had lost their role.
    AgencyKey.objects.update(is_stopped=True)
    ServiceCredential.objects.update(is_stopped=True)
    Proof.objects.all().delete()
    imports.stop_running()
    terminate_many.stop_running()
    still_open = list(queries.open_invitations().values_list("id", flat=True))
    Invitation.objects.filter(db.among("id", still_open)).update(ended_by_restore=True)
    ended = revoke_all(Invitation.objects.all(), None, at)
    record(*ended, *close_requests(JoinRequest.objects.all(), at), at=at, backfill=True)


def await_confirmation(moment: datetime, at: datetime) -> list[Company]:
    """Mark every agency as restored, and ask its heads to confirm the data.

    Return the open agencies that have no head. An agency that has yet to confirm an earlier restore
    keeps the earlier moment.
    """
    Company.objects.filter(restored_to=None).update(restored_to=moment)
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
    return [company for id_, company in companies.items() if not (heads[id_] or company.closed_at)]


def ended_invitations(rights: access.Rights) -> QuerySet[Invitation]:
    """Return the invitations that the recovery revoked.

    They were open in the backup, and are not known to have been closed since.
    """
    ended = Invitation.objects.filter(ended_by_restore=True, former_holder=None).exclude(phone="")
    return queries.among_sent(rights, ended).select_related("office", "reinstates")


@operation()
def confirm_restore(*, actor: Actor, company_id: UUID, send_again: Collection[UUID] = ()) -> int:
    """Confirm the agency's data after a restore, so that the agency works as before.

    Send again those of its `ended_invitations` whose ids are in `send_again`, and return how many
    were sent. One that can no longer be made is skipped.
    """
    rights = access.require(actor, company_id, access.MANAGE_MANAGERS)
    chosen = list(ended_invitations(rights).filter(db.among("id", send_again)))
    invitees = User.objects.filter(phone__in=[each.phone for each in chosen])
    leavers = [each.reinstates.agent_user_id for each in chosen if each.reinstates]
    people = [*invitees.values_list("id", flat=True), *leavers]
    access.authorise(actor, company_id, access.MANAGE_MANAGERS, people)
    access.require_person(actor)
    if not (company := lock_company(company_id)).restored_to:
        return 0
    company.restored_to = None
    company.save(update_fields=["restored_to"])
    register().wake(company_id)
    action = audit.Action.RESTORE_CONFIRMED
    audit.write(audit.entry(action, at=db.now(), actor_id=actor.id, company_id=company_id))
    Invitation.objects.filter(company=company, ended_by_restore=True).update(ended_by_restore=False)
    batches: dict[object, list[Invitation]] = defaultdict(list)
    for each in chosen:
        batches[each.reinstates_id, bool(each.for_card_id), each.role, *each.office_ids].append(
            each
        )
    return sum(_send_again(actor, alike) for alike in batches.values())


def _send_again(actor: Actor, alike: list[Invitation]) -> int:
    first = alike[0]
    with suppress(Refusal):
        if first.reinstates:
            return bool(
                reinstate(
                    actor=actor,
                    company_id=first.company_id,
                    agent_user_id=first.reinstates.agent_user_id,
                )
            )
        if card_ids := [each.for_card_id for each in alike if each.for_card_id]:
            return _count_new(
                invite_cards(actor=actor, company_id=first.company_id, card_ids=card_ids)
            )
        outcomes = invite_many(
            actor=actor,
            company_id=first.company_id,
            people={each.phone: each.full_name for each in alike},
            role=first.role,
            cards={each.phone: each.card_fields for each in alike},
            office_ids=first.office_ids,
        )
        return _count_new(outcomes)
    return 0


def _count_new(outcomes: Mapping[Any, Invited | Refusal]) -> int:
    return sum(isinstance(each, Invited) and each.is_new for each in outcomes.values())
