"""Sending, resending, revoking, declining and expiring invitations. Accepting one is in `join`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

import msgspec
from django.conf import settings
from django.db.models import F, Q, QuerySet
from django.utils.translation import gettext as _

from memberships import access, limits
from memberships.access import Actor
from memberships.errors import (
    AlreadyInAgency,
    ConcurrencyConflict,
    InvitationNotPending,
    Refusal,
    ValidationFailed,
)
from memberships.events import Fact, InvitationChangedEvent, record
from memberships.models import (
    Card,
    CardFields,
    Company,
    Invitation,
    Office,
    RoleAssignment,
    User,
)
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.card_values import check_dates
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.office_list import OfficeList, offices_for_role
from memberships.operations.shared.suspension import check_admits
from memberships.queries import addressed_to, among_sent, lapsed_invitations, one_locked
from memberships.vocabulary import MANAGER_ROLES, InvitationStatus, Role
from outbox import db, waits

_CHANGING = ["status", "expires_at", "has_lent_name", "updated_at", "updated_by_user_id", "version"]


@dataclass(frozen=True)
class Invited:
    invitation: Invitation
    is_new: bool
    """False if this number already had a pending invitation, which is left as it was."""


def invite(
    *,
    actor: Actor,
    company_id: UUID,
    phone: str,
    full_name: str = "",
    role: str = Role.AGENT,
    card: CardFields | None = None,
    office_ids: Collection[UUID] = (),
) -> Invited:
    """Invite one phone number, as `invite_many` does, but raise its refusal."""
    outcomes = invite_many(
        actor=actor,
        company_id=company_id,
        people={phone: full_name},
        role=role,
        cards={phone: card or {}},
        office_ids=office_ids,
    )
    if isinstance(outcome := outcomes[phone], Refusal):
        raise outcome
    return outcome


@operation()
def invite_many(
    *,
    actor: Actor,
    company_id: UUID,
    people: Mapping[str, str],
    role: str = Role.AGENT,
    cards: Mapping[str, CardFields] | None = None,
    office_ids: Collection[UUID] = (),
) -> dict[str, Invited | Refusal]:
    """Invite several people, and return an `Invited` or a refusal for each phone number.

    `people` maps normalised numbers to names. One number's refusal does not stop the others.
    """
    # Locking the invitees keeps a concurrent join from leaving a member with a live invitation.
    known = User.objects.filter(phone__in=list(people)).values_list("id", flat=True)
    rights, users = access.authorise(actor, company_id, access.permission_over(role), known)
    if role != Role.AGENT:
        access.require_person(actor)
    company = lock_company(company_id, shared=True)
    check_admits(company, role)
    if role != Role.AGENT and any((cards or {}).values()):
        raise ValidationFailed.on("card", _("Only an agent has a card."))
    headed, at = offices_for_role(company_id, role, office_ids), db.now()

    # A reinstatement has the card's number, but counts here only while its agent still has it.
    reaches_it = Q(reinstates=None) | Q(reinstates__agent_user__phone=F("phone"))
    pending = Invitation.objects.filter(
        reaches_it, company=company, phone__in=list(people), status=InvitationStatus.PENDING
    )
    facts = close_lapsed(pending, at)

    # An agent is made a manager by appointment; a manager can still be invited to be an agent.
    held = RoleAssignment.objects.filter(company=company, user__in=list(users))
    if role == Role.AGENT:
        held = held.filter(role=Role.AGENT)
    members = set(held.values_list("user__phone", flat=True))
    outcomes: dict[str, Invited | Refusal] = {phone: AlreadyInAgency() for phone in members}
    outcomes |= {phone: out_of_reach() for phone in of_other_offices(rights, people, pending)}
    waiting = set(pending.values_list("phone", flat=True))
    offices, posted_to = OfficeList(company_id, rights, actor.id), {}
    for phone in [each for each in people if each not in outcomes and role == Role.AGENT]:
        try:
            check_dates(card := (cards or {}).get(phone, {}), company)
            if phone in waiting:
                continue
            posted_to[phone] = offices.for_newcomer(card.get("office", ""), at)
        except ValidationFailed as refusal:
            outcomes[phone] = refusal
    new = [
        new_invitation(
            company,
            phone,
            actor=actor,
            at=at,
            role=role,
            full_name=people[phone],
            card=(cards or {}).get(phone),
            office=posted_to.get(phone),
            office_ids=[office.id for office in headed],
        )
        # Insert in a fixed order, so that two concurrent calls cannot deadlock.
        for phone in sorted(people.keys() - outcomes - waiting)
    ]
    Invitation.objects.bulk_create(new, ignore_conflicts=True, batch_size=db.INSERT_BATCH)
    new_ids = {each.id for each in new}

    # A number may have a reinstatement beside an invitation to be a manager.
    in_order = sorted(pending, key=lambda invitation: invitation.role == role)
    standing = {invitation.phone: invitation for invitation in in_order}
    for phone in [each for each in people if each not in outcomes]:
        if (invitation := standing.get(phone)) is None:
            outcomes[phone] = ConcurrencyConflict()
        elif role == Role.AGENT and not rights.covers(invitation.office_id):
            outcomes[phone] = out_of_reach()
        elif (invitation.role, set(invitation.office_ids)) != (role, set(office_ids)):
            outcomes[phone] = ConcurrencyConflict(
                _("This number is already invited in another role. Revoke that invitation first.")
            )
        else:
            outcomes[phone] = Invited(invitation, is_new=invitation.id in new_ids)
            if invitation.id in new_ids:
                facts.append(InvitationChangedEvent(invitation))
    record(*facts, at=at)
    return outcomes


def out_of_reach() -> Refusal:
    """Return the refusal for a number that the head of an office may not invite.

    It gives no reason, since that would tell them about another office's people.
    """
    return ConcurrencyConflict(_("You cannot invite this number. Ask an administrator."))


def of_other_offices(
    rights: access.Rights, phones: Collection[str], pending: QuerySet[Invitation]
) -> set[str]:
    """Return those of the phone numbers that the head of an office may not invite.

    These belong to a manager, or have a card or a pending invitation outside the caller's offices.
    For a manager of the whole agency there are none.
    """
    if rights.office_ids is None:
        return set()
    here = {"company": rights.company_id}
    others = Card.objects.filter(**here).exclude(latest_office__in=rights.office_ids)
    managers = RoleAssignment.objects.filter(**here, role__in=MANAGER_ROLES)
    return {
        *others.filter(phone__in=phones, former_holder=None).values_list("phone", flat=True),
        *others.filter(agent_user__phone__in=phones).values_list("agent_user__phone", flat=True),
        *managers.filter(user__phone__in=phones).values_list("user__phone", flat=True),
        *pending.exclude(office__in=rights.office_ids).values_list("phone", flat=True),
    }


@operation()
def revoke_invitation(*, actor: Actor, company_id: UUID, invitation_id: UUID) -> Invitation:
    invitation, at = _lock_as_manager(actor, company_id, invitation_id)
    record(close_invitation(invitation, InvitationStatus.REVOKED, actor.id, at), at=at)
    return invitation


@operation()
def resend_invitation(*, actor: Actor, company_id: UUID, invitation_id: UUID) -> Invitation:
    """Send the SMS again, and start the invitation's lifetime anew."""
    invitation, at = _lock_as_manager(actor, company_id, invitation_id)
    check_admits(invitation.company, invitation.role)
    if invitation.role != Role.AGENT:
        access.require_person(actor)
    limits.count(limits.RESENDS_PER_INVITATION, invitation.id)
    invitation.expires_at = at + settings.PIN_INVITATION_LIFETIME
    record(_save(invitation, actor.id, at), at=at)
    return invitation


@operation()
def decline_invitation(*, actor: Actor, invitation_id: UUID) -> Invitation:
    user = access.lock_actor(actor)[actor.id]
    invitation = one_locked(Invitation.objects.filter(addressed_to(user), id=invitation_id))
    at = db.now()
    check_open(invitation, at)
    record(close_invitation(invitation, InvitationStatus.DECLINED, actor.id, at), at=at)
    return invitation


def expire_invitations(*, limit: int = 500) -> int:
    """Close the invitations that have lapsed, and return how many there were.

    Each stopped being valid when it lapsed. This timer only records that, and publishes the events.
    """
    with db.worker_transaction():
        free = lapsed_invitations().select_for_update(no_key=True, skip_locked=True)[:limit]
        ids, at = list(free.values_list("id", flat=True)), db.now()
        record(*close_lapsed(Invitation.objects.filter(id__in=ids), at), at=at)
    return len(ids)


def close_lapsed(invitations: QuerySet[Invitation], at: datetime) -> list[Fact]:
    if not invitations.exists():  # The usual case, and the next query is slow to build and plan.
        return []
    lapsed = lapsed_invitations().filter(id__in=invitations.values("id")).order_by("id")
    return [close_invitation(old, old.current_status, None, at) for old in waits.lock_rows(lapsed)]


def close_lapsed_from(sender_id: UUID, at: datetime) -> list[Fact]:
    """Close this sender's lapsed invitations to be a manager.

    Such an invitation lapses when its sender can no longer appoint managers. Call this before the
    sender gets that right back, or the invitation would become valid again.
    """
    sent = Invitation.objects.filter(created_by_user_id=sender_id, status=InvitationStatus.PENDING)
    return close_lapsed(sent.exclude(role=Role.AGENT), at)


def revoke_all(
    invitations: QuerySet[Invitation], actor_id: UUID | None, at: datetime
) -> list[Fact]:
    pending = invitations.filter(status=InvitationStatus.PENDING).order_by("id")
    return [
        close_invitation(old, InvitationStatus.REVOKED, actor_id, at)
        for old in waits.lock_rows(pending)
    ]


def new_invitation(
    company: Company,
    phone: str,
    *,
    actor: Actor,
    at: datetime,
    role: str = Role.AGENT,
    full_name: str = "",
    card: CardFields | None = None,
    office: Office | None = None,
    office_ids: Collection[UUID] = (),
) -> Invitation:
    """Return an unsaved, pending invitation."""
    return Invitation(
        company=company,
        phone=phone,
        full_name=full_name,
        role=role,
        card=msgspec.to_builtins({n: v for n, v in (card or {}).items() if n != "office"}),
        office=office,
        office_ids=sorted(office_ids),
        status=InvitationStatus.PENDING,
        expires_at=at + settings.PIN_INVITATION_LIFETIME,
        created_at=at,
        created_by_user_id=actor.id,
        updated_at=at,
        updated_by_user_id=actor.id,
        version=1,
    )


def check_open(invitation: Invitation, at: datetime) -> None:
    """Refuse unless the invitation is pending and has not lapsed, even if no timer has run yet."""
    is_pending = invitation.status == InvitationStatus.PENDING
    if invitation.status == InvitationStatus.EXPIRED or (
        is_pending and invitation.expires_at <= at
    ):
        raise InvitationNotPending(_("This invitation has expired. A new one is needed."))
    if not is_pending or (
        invitation.role != Role.AGENT and lapsed_invitations().filter(id=invitation.id).exists()
    ):
        raise InvitationNotPending


def close_invitation(
    invitation: Invitation, status: InvitationStatus, actor_id: UUID | None, at: datetime
) -> Fact:
    invitation.status = status
    return _save(invitation, actor_id, at)


def _save(invitation: Invitation, actor_id: UUID | None, at: datetime) -> Fact:
    invitation.updated_at, invitation.updated_by_user_id = at, actor_id
    invitation.version += 1
    invitation.save(update_fields=_CHANGING)
    return InvitationChangedEvent(invitation)


def lock_sent(
    actor: Actor, company_id: UUID, invitation_id: UUID
) -> tuple[Invitation, access.Rights]:
    rights, _users = access.authorise(actor, company_id, access.MANAGE_OFFICE)
    return one_locked(among_sent(rights, Invitation.objects.filter(id=invitation_id))), rights


def _lock_as_manager(
    actor: Actor, company_id: UUID, invitation_id: UUID
) -> tuple[Invitation, datetime]:
    invitation, rights = lock_sent(actor, company_id, invitation_id)
    rights.require_reach(invitation.role)
    at = db.now()
    check_open(invitation, at)
    return invitation, at
