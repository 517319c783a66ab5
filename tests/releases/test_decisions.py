"""The third release kept no decisions and no seen names, so a migration works them out."""

from importlib import import_module

from memberships.models import AuditEntry, Card, Decision, Invitation
from memberships.operations import accounts, join, leave, managers
from memberships.operations.join_requests import decline_request
from memberships.operations.reinstate import reinstate
from memberships.operations.terminate import cancel_termination
from memberships.queries import open_invitations
from outbox import db
from tests.support import factories as make

MIGRATION = import_module("memberships.migrations.0031_decisions_data")


def test_the_standing_decisions_follow_from_the_history(agency):
    by_head = {"actor": agency.head, "company_id": agency.id}
    names = "terminated rehired left ahead spared paused demoted repromoted former_head"
    people = {name: make.hire(agency, full_name=name) for name in names.split()}
    for name in ("demoted", "repromoted", "former_head"):
        make.promote(agency, people[name])
    for name in ("demoted", "repromoted"):
        make.promote(agency, people[name], "agency_admin")
    make.promote(agency, people["repromoted"])
    for name in ("terminated", "rehired", "former_head"):
        make.dismiss(agency, people[name])
    for name in ("rehired", "former_head"):
        make.hire(agency, people[name])
    for name in ("ahead", "spared"):
        make.schedule(agency, people[name])
    cancel_termination(**by_head, agent_user_id=people["spared"].id)
    make.pause(agency, people["paused"])
    for name in ("left", "ahead", "spared", "paused"):
        leave.leave_agency(actor=people[name])
    removed = make.office_manager(agency)
    managers.remove_manager(**by_head, user_id=removed.id)
    declined = make.UserFactory(full_name="declined")
    outdated, later = make.invited(agency, declined.phone), make.invited(agency, removed.phone)
    decline_request(**by_head, request_id=make.asked(agency, declined).id)
    Decision.objects.all().delete()
    Invitation.objects.filter(id=outdated.id).update(status="Pending")

    db.query(MIGRATION.DECISIONS)
    db.query(MIGRATION.OUTDATED_INVITATIONS)

    assert set(Decision.objects.values_list("user__full_name", "kind", "role", "given_back")) == {
        ("terminated", "Terminated", "agent", ""),
        ("left", "Left", "agent", ""),
        ("ahead", "LeftFirst", "agent", ""),
        ("spared", "Left", "agent", ""),
        ("paused", "Left", "agent", ""),
        ("paused", "LeftFirst", "agent", ""),
        ("demoted", "Removed", "agency_head", ""),
        ("former_head", "Terminated", "agency_head", "agent"),
        (removed.full_name, "Removed", "agency_admin", ""),
        ("declined", "Declined", "agent", ""),
    }
    assert list(open_invitations()) == [later]


def test_a_cards_seen_name_is_the_one_before_its_owner_changed_it():
    agency = make.AgencyFactory(open_enrollment=True)
    joined, invited, written, enrolled = (make.UserFactory(full_name="Own") for _ in range(4))
    make.hire(agency, joined)
    sent = make.invited(agency, invited.phone, full_name="Invited")
    join.accept_invitation(actor=invited, invitation_id=sent.id)
    make.hire(agency, written, card={"full_name": "Written"})
    join.become_agent(actor=enrolled, company_id=agency.id)
    for user in (joined, invited, written, enrolled):
        accounts.change_profile(actor=user, full_name="The Head")
    Card.objects.update(seen_name="")

    db.query(MIGRATION.SEEN_NAMES)

    seen = [user.cards.get().seen_name for user in (joined, invited, written, enrolled)]
    assert seen == ["Own", "Invited", "Written", ""]


def test_a_first_name_counts_as_seen_and_a_reinstatement_confirms_none(agency):
    nameless, back = make.UserFactory(full_name=""), make.hire(agency, full_name="Own")
    join.accept_invitation(actor=nameless, invitation_id=make.invited(agency, nameless.phone).id)
    accounts.change_profile(actor=nameless, full_name="First")
    for user in (nameless, back):
        accounts.change_profile(actor=user, full_name="The Head")
    for _ in range(2):
        make.dismiss(agency, back)
        offer = reinstate(actor=agency.head, company_id=agency.id, agent_user_id=back.id)
        join.accept_invitation(actor=back, invitation_id=offer.id)
    Card.objects.update(seen_name="")
    # In that release, what was logged before a reinstatement was about the first membership's card.
    first = back.cards.earliest("membership__joined_at")
    for entry in AuditEntry.objects.filter(subject=back, action="card.followed"):
        entry.id, entry.data["cardId"] = None, str(first.id)
        entry.save(force_insert=True)

    db.query(MIGRATION.SEEN_NAMES)
    db.query(MIGRATION.CARRIED_NAMES)

    assert nameless.cards.get().seen_name == "First"
    assert [card.seen_name for card in back.cards.all()] == ["Own"] * 3


def test_an_office_that_was_taken_stays_taken(agency):
    north, south = (make.add_office(agency, name) for name in ("North", "South"))
    moved, _kept = make.office_head(agency, north), make.office_head(agency, north)
    role = {"user_id": moved.id, "role": "office_head", "office_ids": [south.id]}
    managers.appoint_manager(actor=agency.head, company_id=agency.id, **role)
    Decision.objects.all().delete()

    db.query(MIGRATION.TAKEN_OFFICES)

    assert list(Decision.objects.values_list("user", "office_ids")) == [(moved.id, [north.id])]
