"""A random history is backed up at a random step, goes on, and is then restored and recovered."""

from contextlib import suppress
from functools import partial
from itertools import product

import pytest
from django.conf import settings as django_settings
from django.db import transaction
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, run_state_machine_as_test

from memberships import access, contracts, errors, queries
from memberships.auth import credentials
from memberships.models import (
    Company,
    Invitation,
    Membership,
    Pause,
    Resignation,
    ScheduledTermination,
    User,
)
from memberships.operations import join, managers, mirror
from memberships.queries import snapshots
from memberships.restore import decisions
from memberships.restore.confirmation import confirm_restore
from outbox import db
from outbox.contract import contracts as all_contracts
from outbox.publisher import Publisher
from tests.support import factories as make
from tests.support.history import PEOPLE, PLACES, History
from tests.support.pipeline import emitted, empty_topics
from tests.support.restore import recover

USUAL = settings(max_examples=12, stateful_step_count=25, phases=[Phase.generate])


class GotBackInError(AssertionError):
    pass


class Reader:
    """As the manual says: it drops an event whose version is no higher than the one it holds."""

    def __init__(self):
        self.held = {}

    def read(self):
        for topic, contract in all_contracts().items():
            field = contract.aggregate_field.title().replace("_", "")
            for event in emitted(topic):
                if (
                    event["Version"]
                    > self.held.get((topic, event[field]), {"Version": 0})["Version"]
                ):
                    self.held[topic, event[field]] = event

    def of(self, contract):
        return {id_: event for (topic, id_), event in self.held.items() if topic == contract.topic}

    def ids(self, contract, *statuses):
        return {id_ for id_, event in self.of(contract).items() if event["Status"] in statuses}


def ids(rows):
    return {str(each.id) for each in rows}


class Restored(History):
    def __init__(self, copy):
        super().__init__()
        self.copy, self.steps_to_backup, self.reader = copy, None, Reader()
        if django_settings.KAFKA:
            empty_topics()
        self.publisher = Publisher()

    @initialize(step=st.integers(0, 12))
    def choose_the_backups_step(self, step):
        self.steps_to_backup = step

    @invariant()
    def back_up_in_time(self):
        if self.steps_to_backup == 0:
            self.publisher.publish()
            self.copy("pin", "backup")
        self.steps_to_backup -= 1

    def teardown(self):
        if self.steps_to_backup is None or self.steps_to_backup >= 0:
            return
        self.publisher.publish(), self.reader.read()
        could_have, phones = self.within_reach(), [self.user(who).phone for who in PEOPLE]
        schedules = ScheduledTermination, Resignation
        due = [ids(kind.objects.filter(effective_at__lte=db.now())) for kind in schedules]

        self.copy("backup", "pin")
        recover()
        for kind, reached in zip(schedules, due, strict=True):  # No restore turns the clock back.
            kind.objects.filter(id__in=reached, status="Pending").update(effective_at=db.now())

        credentials.resume_credential(name="source")
        self.operator.refresh_from_db()
        for who in PEOPLE:  # Whoever has lost their account signs up again.
            if not User.objects.filter(id=self.ids[who]).exists():
                assert make.UserFactory(phone=phones[who]).id == self.ids[who]
        unconfirmed = self.within_reach()
        for agency in self.agencies:
            confirm_restore(actor=self.operator, company_id=agency.id)
        if gained := (unconfirmed | self.within_reach()) - could_have:
            raise GotBackInError(sorted(gained, key=str))
        assert snapshots.violations() == []
        self.the_reader_agrees()

    def within_reach(self):
        """The rights that each person has, or can get with no new act of a manager's."""
        found = set()
        for who, place in product(PEOPLE, PLACES):
            for way in self.ways_in(who, place):
                with transaction.atomic():
                    with suppress(errors.Refusal):
                        way()
                    found |= self.rights(who, place)
                    transaction.set_rollback(True)
        return found

    def ways_in(self, who, place):
        user, by_key = self.user(who), self.by(self.source, place)
        appoint = partial(managers.appoint_manager, **by_key, user_id=user.id)
        yield str  # which does nothing
        yield partial(join.become_agent, **self.by(user, place))
        yield partial(mirror.put_agent, **by_key, agent_user_id=user.id)
        yield partial(appoint, role="agency_head")
        yield partial(appoint, role="office_head", office_ids=[self.offices[place][0].id])
        for sent in Invitation.objects.filter(queries.addressed_to(user), status="Pending"):
            step = join.become_agent if sent.role == "agent" else join.accept_invitation
            yield partial(step, actor=user, invitation_id=sent.id)

    def rights(self, who, place):
        """A manager of the whole agency has each office's rights too."""
        held = access.rights_of(self.user(who), self.agencies[place].id)
        offices = [n for n, each in enumerate(self.offices[place]) if held.covers(each.id)]
        return {
            (who, place, permission, office)
            for permission in held.permissions
            for office in (offices if "office" in permission else [None])
        }

    def the_reader_agrees(self):
        self.reader.read()
        people = User.objects.filter(is_key=False)
        for contract, statuses, rows in [
            (contracts.MembershipChanged, ["Active"], Membership.objects.filter(left_at=None)),
            (contracts.UserChanged, ["Active"], people.filter(status="Active")),
            (contracts.CompanyChanged, ["Active"], Company.objects.filter(status="Active")),
            (contracts.InvitationChanged, ["Pending"], Invitation.objects.filter(status="Pending")),
            (contracts.PauseChanged, ["Paused"], Pause.objects.filter(status="Paused")),
            (
                contracts.TerminationChanged,
                ["Scheduled", "Blocked"],
                ScheduledTermination.objects.filter(status="Pending"),
            ),
            (
                contracts.ResignationChanged,
                ["Scheduled"],
                Resignation.objects.filter(status="Pending"),
            ),
        ]:
            assert self.reader.ids(contract, *statuses) == ids(rows), contract.__name__
        assert {
            (user_id, role["Role"], role["CompanyId"])
            for user_id, event in self.reader.of(contracts.AccessChanged).items()
            for role in event["Roles"]
        } == {
            (str(user.id), held.role, held.company_id and str(held.company_id))
            for user in people
            for held in user.roles.all()
            if held.company_id not in user.withheld_in
        }


@pytest.mark.slow
def test_nobody_gets_back_in_and_a_reader_ends_in_agreement(any_transport, copy):
    run_state_machine_as_test(partial(Restored, copy), settings=USUAL)


@pytest.mark.slow
def test_it_notices_a_recovery_that_forgets_the_decisions(copy, monkeypatch):
    monkeypatch.setattr(decisions, "remember_made", lambda undone, at: None)
    with pytest.raises(GotBackInError):
        run_state_machine_as_test(partial(Restored, copy), settings=USUAL)
