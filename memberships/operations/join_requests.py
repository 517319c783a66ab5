"""A person asks to join an agency, and one of its managers approves or declines."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from memberships import access, limits, queries
from memberships.access import Actor
from memberships.contracts import NoticeRaised
from memberships.errors import (
    AlreadyInAgency,
    ConcurrencyConflict,
    OperatorHoldsNoRole,
    RequestNotPending,
    TooManyOpenRequests,
    ValidationFailed,
)
from memberships.events import invitation_snapshot, record
from memberships.models import CardFields, Company, Invitation, JoinRequest, Membership, User
from memberships.operations import cards, invite, join, matching
from memberships.operations.shared import admission, request_ends
from memberships.operations.shared.admission import Ground, Way
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.card_values import check_dates
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.office_list import OfficeList
from memberships.operations.shared.request_ends import close_requests, end_request
from memberships.operations.shared.standing import Standing
from memberships.operations.shared.transitions import open_membership
from memberships.vocabulary import (
    WHOLE_AGENCY_ROLES,
    DecisionKind,
    InvitationStatus,
    RequestStatus,
    Role,
)
from outbox import db

MOST_OPEN = 10
FOR_AN_ADMINISTRATOR = gettext_lazy("You cannot answer this request. Ask an administrator.")


@dataclass(frozen=True)
class Asked:
    request: JoinRequest
    is_new: bool
    """False if they already had an open request to this agency, which is left as it was."""


@operation()
def ask_to_join(*, actor: Actor, token: str, policy_url: str = "") -> Asked:
    """Ask to join the agency whose join link has this token.

    `policy_url` is the privacy policy that the page linked to, if any, and is stored as a consent.
    """
    user = access.lock_actor(actor)[actor.id]
    company = lock_company(queries.join_link(token).company_id, shared=True)
    link, at = queries.join_link(token), db.now()  # It may have been revoked before the lock.
    earlier = user.join_requests.filter(company=company)
    if waiting := earlier.filter(queries.is_open_request()).first():
        return Asked(waiting, is_new=False)
    check_may_ask(user, company, at)
    if not user.full_name:
        raise ValidationFailed.on("fullName", _("Give your name in your profile first."))
    limits.count(limits.JOIN_REQUESTS_PER_USER, user.id)

    lapsed = close_requests(earlier, db.now())
    request = user.join_requests.create(
        company=company,
        office=link.office,
        full_name=user.full_name,
        phone=user.phone,
        created_at=at,
        expires_at=at + settings.PIN_INVITATION_LIFETIME,
    )
    if policy_url:
        user.consents.create(company_id=company.id, policy_url=policy_url, at=at)
    managers = queries.manager_ids([company.id], WHOLE_AGENCY_ROLES)[company.id]
    managers += queries.office_heads([company.id]).get(link.office_id, [])
    told = NoticeRaised.to(managers, "JoinRequested", company.id)
    record(*lapsed, request_ends.entry(request, at), *told, at=at)
    return Asked(request, is_new=True)


def check_may_ask(user: User, company: Company, at: datetime) -> None:
    if user.is_superuser:
        raise OperatorHoldsNoRole
    if company.id in (person := Standing.of(user)).agencies:
        raise AlreadyInAgency(_("You already work in this agency."))
    admission.check_ground(person, company, Role.AGENT, Ground(Way.REQUEST), at)
    if user.join_requests.filter(queries.is_open_request()).count() >= MOST_OPEN:
        raise TooManyOpenRequests


@operation()
def withdraw_request(*, actor: Actor, request_id: UUID) -> None:
    user = access.lock_actor(actor)[actor.id]
    request, at = queries.one_locked(user.join_requests.filter(id=request_id)), db.now()
    if request.status != RequestStatus.WITHDRAWN:
        _check_open(request, at)
        record(end_request(request, RequestStatus.WITHDRAWN, at), at=at)


@operation()
def approve_request(
    *,
    actor: Actor,
    company_id: UUID,
    request_id: UUID,
    card: CardFields | None = None,
    card_id: UUID | None = None,
) -> Membership:
    """Approve a request to join, and return the membership, which opens at once.

    The person becomes an agent, since asking was their consent. The membership takes the open card
    `card_id`, if that is given. If they also have an open invitation, its card is the default.
    """
    request, company, rights = lock_request(actor, company_id, request_id)
    user, at = request.user, db.now()
    _check_answerable(rights, request, at)
    given, sent = card or {}, open_invitation(request)
    card_id = card_id or (sent.for_card_id if sent else None)
    takes = matching.lock_to_take(actor, company_id, card_id, user.id) if card_id else None
    card = CardFields() if takes else (sent.card_fields if sent else CardFields()) | given
    if not card.get("full_name"):  # The name that was approved stays, whatever they type later.
        card = card | {"full_name": request.full_name}
    check_dates(card, company)
    office_name = card.get("office", request.office.name if request.office else "")
    offices = OfficeList(company_id, rights, actor.id)
    office = takes.office if takes else offices.for_newcomer(office_name, at)

    request.invitation = accepted = invite.new_invitation(
        company, user.phone, actor=actor, at=at, full_name=user.full_name, card=card, office=office
    )
    accepted.status, accepted.updated_by_user_id = InvitationStatus.ACCEPTED, user.id
    accepted.for_card = takes
    accepted.save(force_insert=True)
    facts = [
        end_request(request, RequestStatus.APPROVED, at, actor.id),
        invitation_snapshot(accepted),
    ]
    person, ground = Standing.of(user), Ground.of_invitation(accepted)
    facts += join.make_agent(user, at)
    membership, joined = open_membership(
        person, company, ground, invitation=accepted, by_id=actor.id, at=at, takes=takes
    )
    if membership.card.taken_at:
        filled: Any = {name: value for name, value in given.items() if value}
        joined += cards.save_fields(membership.card, filled, company, offices, actor.id, at)
    told = NoticeRaised.to([user.id], "RequestApproved", company_id)
    record(*facts, *joined, *person.save(at), *told, at=at)
    return membership


def open_invitation(request: JoinRequest) -> Invitation | None:
    """Return the requester's open invitation to be an agent in the same agency, if any."""
    theirs = queries.invitations_to(request.user).filter(company=request.company_id)
    return theirs.filter(role=Role.AGENT, reinstates=None).select_related("office").first()


@operation()
def decline_request(*, actor: Actor, company_id: UUID, request_id: UUID) -> JoinRequest:
    request, _company, rights = lock_request(actor, company_id, request_id)
    _check_answerable(rights, request, at := db.now())
    told = NoticeRaised.to([request.user_id], "RequestDeclined", company_id)
    declined = end_request(request, RequestStatus.DECLINED, at, actor.id)
    closed = admission.record_decision(
        Standing.of(request.user), company_id, DecisionKind.DECLINED, Role.AGENT, at
    )
    record(declined, *closed, *told, at=at)
    return request


def lock_request(
    actor: Actor, company_id: UUID, request_id: UUID
) -> tuple[JoinRequest, Company, access.Rights]:
    """Authorise a manager, and lock the request, its author and its agency."""
    stored = JoinRequest.objects.filter(company=company_id, id=request_id)
    author = stored.values_list("user", flat=True)
    rights, users = access.authorise(actor, company_id, access.MANAGE_OFFICE, author)
    company = lock_company(company_id, shared=True)
    seen = queries.join_requests(rights).values("id")
    request = queries.one_locked(stored.filter(id__in=seen))
    request.user = users[request.user_id]
    return request, company, rights


def is_out_of_reach(rights: access.Rights, request: JoinRequest) -> bool:
    """Return whether the caller heads an office and could not invite this person."""
    invitations = queries.open_invitations().filter(queries.addressed_to(request.user))
    pending = invitations.filter(company=request.company_id)
    return bool(invite.of_other_offices(rights, [request.phone], pending))


def _check_answerable(rights: access.Rights, request: JoinRequest, at: datetime) -> None:
    """Refuse unless the request is open, and the manager could invite its author.

    Declining needs the same reach as approving, since it bars the person from the whole agency.
    """
    _check_open(request, at)
    if is_out_of_reach(rights, request):
        raise ConcurrencyConflict(FOR_AN_ADMINISTRATOR)


def _check_open(request: JoinRequest, at: datetime) -> None:
    if request.status != RequestStatus.PENDING or request.expires_at <= at:
        raise RequestNotPending
