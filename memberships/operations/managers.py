"""A head appoints and removes the agency's managers."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from memberships import access, audit, jobs, limits
from memberships.access import Actor
from memberships.errors import CompanyClosed, NotFound, TooManyRequests, ValidationFailed
from memberships.events import Fact, company_changed, record
from memberships.models import Company, Export, Office, RoleAssignment, User
from memberships.operations.handover import NO_HANDOVER, Handover, hand_over, with_live_work
from memberships.operations.shared import admission, card_life
from memberships.operations.shared.admission import Ground
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.last_head import keep_a_head
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.office_list import offices_for_role
from memberships.operations.shared.schedules import cancel_schedule
from memberships.operations.shared.standing import Standing, Tie
from memberships.operations.shared.transitions import drop_manager, find_active
from memberships.queries import pending_termination
from memberships.vocabulary import CompanyStatus, DecisionKind, JobKind, Role, outranks
from outbox import db


@operation()
def appoint_manager(
    *,
    actor: Actor,
    company_id: UUID,
    user_id: UUID,
    role: str,
    office_ids: Collection[UUID] = (),
    rejoin: bool = False,
) -> User:
    """Give a user a manager's role in the agency, in place of any that they have.

    A head may appoint only the agency's own people, and a platform operator may appoint anyone.
    Appointing a head reopens a closed agency.

    A source key may not have heard what the agency has decided. So it cannot reopen an agency, and
    needs `rejoin` to override a decision or an exit.
    """
    person = _lock_as_head(actor, company_id, user_id)
    access.require_person_or_source(actor)
    if not (actor.is_superuser or company_id in person.companies):
        raise NotFound
    if not person.user.is_active:
        raise ValidationFailed.on("userId", _("This account is blocked."))
    if role != Role.HEAD:
        keep_a_head(person, company_id)
    company = lock_company(company_id, shared=role != Role.HEAD)
    if actor.is_key:
        access.require_open(company_id)
    offices, at = offices_for_role(company_id, role, office_ids), db.now()
    reopened = _reopen(company, role, actor.id, at) if company.closed_at else []
    ground = Ground.of_appointment(actor, at, rejoin=rejoin)
    granted = grant_manager_role(person, company, role, ground, actor.id, at, offices)
    record(*reopened, *granted, *person.save(at), at=at)
    if granted:
        offer_password(actor, person.user, company_id)
    return person.user


def offer_password(actor: Actor | None, manager: User, company_id: UUID) -> None:
    """Queue a link with which a new manager can set a password, if they have none.

    Nothing is sent if a key or a server command appointed them. The job is delayed a little, so
    that a page can run it at once and report the result.
    """
    if actor is None or actor.is_key or manager.has_usable_password():
        return
    if not access.is_withheld(manager.id, company_id):
        with suppress(TooManyRequests):
            limits.count(limits.CODES_PER_PHONE, manager.phone)
            soon = db.now() + timedelta(seconds=15)
            jobs.queue(
                JobKind.PASSWORD_LINK,
                manager.id,
                company_id=company_id,
                at=soon,
                lifetime=timedelta(hours=1),
            )


def _reopen(company: Company, role: str, actor_id: UUID, at: datetime) -> list[Fact]:
    if role != Role.HEAD:
        raise CompanyClosed
    if company.roles.exists():
        raise CompanyClosed(_("The agency's exits are still being recorded. Try again shortly."))
    company.closed_at, company.status, company.updated_at = None, CompanyStatus.ACTIVE, at
    changed = company_changed(company)
    company.save()
    action = audit.Action.COMPANY_REOPENED
    return [audit.entry(action, at=at, actor_id=actor_id, company_id=company.id), changed]


@operation()
def remove_manager(
    *, actor: Actor, company_id: UUID, user_id: UUID, handover: Handover = NO_HANDOVER
) -> None:
    """Take away a user's role as a manager of the agency.

    If they are also an agent there, they stay on as one. Anyone else leaves the agency, so
    `handover` must name successors for their live work.
    """
    rights = access.require(actor, company_id, access.MANAGE_MANAGERS)
    roles = set(
        rights.limit(RoleAssignment.objects.filter(user=user_id)).values_list("role", flat=True)
    )
    if roles and Role.AGENT not in roles:
        handover = with_live_work(handover, user_id, [company_id])
    person = _lock_as_head(actor, company_id, user_id, *handover.user_ids)
    if (role := person.manager_role(company_id)) is None:
        raise NotFound
    keep_a_head(person, company_id)
    at = person.now
    facts: list[Fact] = []
    kind = _kind_of_loss(person, actor.id)
    if company_id not in person.agencies:
        facts += hand_over(user_id, {company_id: handover}, actor_id=actor.id, at=at)
        named = handover.common_ids if actor.id != user_id else []
        facts += drop_manager(person, company_id, kind, actor.id, at, named)
    else:
        facts += change_manager_role(person, company_id, None, set(), kind, at)
    entry = _entry(audit.Action.REMOVED, person, company_id, role, actor.id, at)
    record(*facts, entry, *person.save(at), at=at)


def grant_manager_role(
    person: Standing,
    company: Company,
    role: str,
    ground: Ground,
    actor_id: UUID | None,
    at: datetime,
    offices: Collection[Office] = (),
) -> list[Fact]:
    """Give a locked person a manager's role, with these offices. Save their `Standing` afterwards.

    `ground` is checked only if they gain a higher role or another office. A promotion cancels their
    scheduled termination.
    """
    held, headed = person.manager_role(company.id), person.offices_headed(company.id)
    office_ids = {office.id for office in offices}
    if (held, headed) == (role, office_ids):
        return []
    facts: list[Fact] = []
    if outranks(role, held) or (held == role and office_ids - headed):
        facts += admission.let_in(person, company, role, ground, at, office_ids - headed)
    if company.id not in person.companies:
        card_life.bind_new_manager(person.user, company.id)
    kind = _kind_of_loss(person, actor_id)
    facts += change_manager_role(person, company.id, role, office_ids, kind, at)
    named = {"offices": sorted(map(str, offices))} if offices else {}
    facts.append(_entry(audit.Action.APPOINTED, person, company.id, role, actor_id, at, **named))
    if offices:  # Their earlier exports may hold more than they are now allowed to see.
        Export.objects.filter(created_by=person.user, company=company).delete()
    if (
        outranks(role, held)
        and company.id in person.agencies
        and person.may_have(company.id, Tie.SCHEDULED_EXIT)
    ):
        termination = pending_termination(find_active(person.user.id, company.id))
        if termination:
            facts.append(cancel_schedule(termination, actor_id))
    return facts


def change_manager_role(
    person: Standing,
    company_id: UUID,
    role: str | None,
    office_ids: set[UUID],
    kind: DecisionKind,
    at: datetime,
) -> list[Fact]:
    """Set or clear a person's role as a manager, and record whatever they lose as a decision.

    An office that is swapped for another counts as lost.
    """
    held, headed = person.manager_role(company_id), person.offices_headed(company_id)
    person.set_manager_role(company_id, role, office_ids)
    if role is None:
        card_life.unbind_manager(person.user.id, company_id)
    taken = headed - office_ids
    if held is None or not (taken if held == role else outranks(held, role)):
        return []
    given_back = held if held == role and office_ids - headed else ""
    return admission.record_decision(
        person, company_id, kind, held, at, office_ids=taken, given_back=given_back
    )


def _kind_of_loss(person: Standing, actor_id: UUID | None) -> DecisionKind:
    """Return `LEFT` if the person is stepping down by their own choice, or else `REMOVED`."""
    return DecisionKind.LEFT if actor_id == person.user.id else DecisionKind.REMOVED


def _lock_as_head(actor: Actor, company_id: UUID, user_id: UUID, *others: UUID) -> Standing:
    _rights, users = access.authorise(actor, company_id, access.MANAGE_MANAGERS, [user_id, *others])
    if user_id not in users:
        raise NotFound
    return Standing.of(users[user_id])


def _entry(
    action: audit.Action,
    person: Standing,
    company_id: UUID,
    role: str,
    actor_id: UUID | None,
    at: datetime,
    **data: Any,
) -> Fact:
    return audit.entry(
        action,
        at=at,
        actor_id=actor_id,
        subject_id=person.user.id,
        company_id=company_id,
        role=role,
        **data,
    )
