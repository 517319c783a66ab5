"""Undoing a termination. It is an invitation, since nobody joins without consent."""

from collections import defaultdict
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.errors import AlreadyInAgency, ValidationFailed
from memberships.events import Fact, InvitationChangedEvent, card_exit, record
from memberships.models import Invitation, Membership
from memberships.operations.invite import new_invitation, out_of_reach, revoke_all
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.suspension import check_admits
from memberships.operations.shared.work_transfers import move_work
from memberships.ports import Process, Seat, executor_guard
from memberships.vocabulary import AGENCY_ROLES, InvitationStatus, LeaveReason
from outbox import db

WINDOW = timedelta(days=30)


@operation()
def reinstate(*, actor: Actor, company_id: UUID, agent_user_id: UUID) -> Invitation:
    """Invite a recently terminated agent back to their card, and return the invitation.

    It goes to the agent's current number, but the agency sees only the number on their card.
    """
    rights, _users = access.authorise(actor, company_id, access.MANAGE_OFFICE, [agent_user_id])
    company = lock_company(company_id)
    ended, at = queries.latest_membership(rights, agent_user_id), db.now()
    if ended.left_at is None:
        raise AlreadyInAgency
    if reason := obstacle(ended, at):
        raise ValidationFailed.on("agentUserId", reason)
    check_admits(company)
    if is_out_of_reach(rights, ended):
        raise out_of_reach()
    replaced = revoke_all(replaced_by_offer(rights, ended), actor.id, at)
    office = ended.card.open_office
    invitation = new_invitation(company, ended.card.phone, actor=actor, at=at, office=office)
    invitation.full_name, invitation.reinstates = ended.card.full_name, ended
    invitation.save()
    entry = _entry(audit.Action.REINSTATEMENT_OFFERED, ended, actor.id, at)
    record(*replaced, entry, InvitationChangedEvent(invitation), at=at)
    return invitation


def is_out_of_reach(rights: access.Rights, ended: Membership) -> bool:
    """Return whether the caller heads an office and may not reinstate this agent.

    That is so if the agent is now a manager, or has an open invitation outside the caller's
    offices.
    """
    if rights.office_ids is None:
        return False
    pending = queries.open_invitations().filter(id__in=_sent_to(ended).values("id"))
    return (
        pending.exclude(office__in=rights.office_ids).exists()
        or queries.managers(rights).filter(user=ended.agent_user_id).exists()
    )


def replaced_by_offer(rights: access.Rights, ended: Membership) -> QuerySet[Invitation]:
    """Return the leaver's pending invitations that a reinstatement by this manager replaces.

    These are the ones for a role that the manager may manage. Any other stays open.
    """
    in_reach = [role for role in AGENCY_ROLES if rights.reach(role)]
    return _sent_to(ended).filter(role__in=in_reach, status=InvitationStatus.PENDING)


def _sent_to(ended: Membership) -> QuerySet[Invitation]:
    """Return the invitations that the agency knows to be addressed to this former agent.

    The card's number alone does not prove that, since someone else may have it now.
    """
    known = Q(phone=ended.card.phone) | Q(reinstates__isnull=False)
    theirs = queries.addressed_to(ended.agent_user)
    return Invitation.objects.filter(known, theirs, company=ended.company_id)


def obstacle(latest: Membership, at: datetime) -> str | None:
    """Return why an agent's latest membership cannot be reinstated, or None if it can."""
    if latest.agent_user.erased_at:
        return _("This person has been erased.")
    if latest.left_at is None or latest.leave_reason != LeaveReason.EXCLUDED:
        return _("This person's latest exit was not a termination. Invite them instead.")
    if at - latest.left_at > WINDOW:
        message = _("The termination was more than %(days)d days ago. Invite them instead.")
        return message % {"days": WINDOW.days}
    return None


def undo_exit(
    ended: Membership, reopened: Membership, actor_id: UUID | None, at: datetime
) -> list[Fact]:
    """Finish a reinstatement by giving the agent's work back, once `reopened` has taken the card.

    The agent and their successors must be locked.
    """
    told = [card_exit(reopened.card, at)] if reopened.card.taken_at else []
    entry = _entry(audit.Action.REINSTATED, ended, actor_id, at)
    return [entry, *told, *_give_back(ended, reopened, at)]


def would_return(ended: Membership) -> dict[UUID, list[Process]]:
    """Return the work handed over at this exit that is still live and unmoved, by successor."""
    went: dict[UUID, set[UUID]] = defaultdict(set)
    handed = ended.handed_work.filter(given_back_at=None)
    for successor_id, process_id in handed.values_list("successor", "process_id"):
        went[successor_id].add(process_id)
    live_work_of = partial(executor_guard().live_work, company_id=ended.company_id)
    return {id_: [p for p in live_work_of(user_id=id_) if p.id in went[id_]] for id_ in went}


def _give_back(ended: Membership, reopened: Membership, at: datetime) -> list[Fact]:
    seat, count = Seat(reopened.agent_user_id, reopened.id, is_manager=False), 0
    for successor_id, processes in would_return(ended).items():
        moves = dict.fromkeys(processes, seat)
        back = move_work(successor_id, ended.company_id, moves, at=at, undoes_exit=ended.id)
        theirs = ended.handed_work.filter(given_back_at=None, successor=successor_id)
        count += theirs.filter(process_id__in=[each.id for each in back]).update(given_back_at=at)
    if not count:
        return []
    return [
        audit.entry(
            audit.Action.GIVEN_BACK,
            at=at,
            actor_id=None,
            subject_id=ended.agent_user_id,
            company_id=ended.company_id,
            count=count,
        )
    ]


def _entry(action: audit.Action, ended: Membership, actor_id: UUID | None, at: datetime) -> Fact:
    return audit.entry(
        action,
        at=at,
        actor_id=actor_id,
        subject_id=ended.agent_user_id,
        company_id=ended.company_id,
        membershipId=ended.id,
    )
