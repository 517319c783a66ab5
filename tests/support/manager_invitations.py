"""Invitations to be a manager, and how their sender can lose the right."""

from memberships.operations import accounts, invite, leave, managers
from tests.support.api import Api
from tests.support.factories import (
    UserFactory,
    dismiss,
    pause,
    promote,
    reach_the_moment,
    resume,
    schedule,
)

DEAD = (409, "IDENTITY_INVITATION_NOT_PENDING")


def send(agency, sender, role="agency_head"):
    user = UserFactory()
    sent = invite.invite(actor=sender, company_id=agency.id, phone=user.phone, role=role)
    return user, sent.invitation


def accept(user, invitation):
    return Api(user).post(f"me/agent-invitations/{invitation.id}/accept")


LOSSES = {
    "terminated": lambda agency, user, operator: dismiss(agency, user),
    "left": lambda agency, user, operator: leave.leave_agency(actor=user),
    "demoted": lambda agency, user, operator: promote(agency, user, "agency_admin"),
    "removed": lambda agency, user, operator: managers.remove_manager(
        actor=agency.head, company_id=agency.id, user_id=user.id
    ),
    "blocked": lambda agency, user, operator: accounts.block_user(actor=operator, user_id=user.id),
    "overdue": lambda agency, user, operator: (schedule(agency, user), reach_the_moment()),
    "paused and resumed": lambda agency, user, operator: (
        pause(agency, user),
        resume(agency, user),
    ),
}
