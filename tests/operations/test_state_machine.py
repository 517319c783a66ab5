"""Any sequence of operations keeps the invariants, and its events fold into the tables' state."""

from itertools import product

import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import invariant, rule, run_state_machine_as_test

from consumers.crm.queries import executors
from consumers.systems.models import Account, System
from consumers.systems.operations.accounts import add_account, change_account
from consumers.systems.queries import TO_CLOSE, TO_REOPEN, with_findings
from memberships.access import MEMBER
from memberships.models import (
    Card,
    Company,
    IssuedItem,
    Membership,
    Posting,
    Resignation,
    RoleAssignment,
)
from memberships.operations.shared import admission
from memberships.queries import invitations_to, manager_ids, snapshots
from outbox import db
from tests.support.api import Api
from tests.support.front import FrontInProcess
from tests.support.history import PEOPLE, PLACES, History, WrongOutcomeError, places
from tests.support.jobs import run_all
from tests.support.outside.yandex360 import Yandex360
from tests.support.pipeline import emitted
from tests.support.systems import add_system, connect, findings, look_over

TOLD = ("X-User-Id", "X-Company-Id", "X-Roles", "X-Office-Id", "Cache-Control")
TOLD += ("X-User-External-Id", "X-Company-External-Id")
USUAL = settings(max_examples=15, stateful_step_count=30)


@pytest.fixture(autouse=True)
def _loopback(request):
    request.getfixturevalue("settings").PIN_WEBHOOK_PRIVATE_HOSTS = ["127.0.0.1"]


class Platform(History):
    def __init__(self):
        super().__init__()
        self.front, self.tokens = FrontInProcess(), {}
        self.systems = [add_system(each, usual=True) for each in self.agencies]

        self.mail = Yandex360().__enter__()
        self.mailboxes = self.mail.add_all(f"{who}@example.com" for who in PEOPLE)
        self.connected = connect(self.agencies[0], self.mail, "Mail")

    def teardown(self):
        self.mail.__exit__()
        self.front.close()

    @invariant()
    def an_account_is_former_exactly_while_its_person_is_out(self):
        """Whoever takes or gets a card also gets an account, which then follows them."""
        for place, who in product(PLACES, PEOPLE):
            agency, login = self.agencies[place], f"person{who}"
            theirs = Card.objects.filter(
                company=agency, agent_user=self.ids[who], listed_until=None
            )
            if login not in findings(agency) and (card := theirs.first()):
                ids = {"system_id": self.systems[place].id, "card_id": card.id}
                add_account(**self.by(self.operator, place), **ids, login=login)
            if (
                account := Account.objects.filter(company_id=agency.id, login=login).first()
            ) is None:
                continue
            card = Card.objects.get(id=account.card_id)
            if card.agent_user_id == self.ids[who] and not card.is_in_doubt:
                is_stopped = self.is_cut_off(who, place) or self.is_ending(who, place)
                may_work = self.held(who, place).role and not is_stopped
                assert findings(agency)[login] == ("InUse" if may_work else "Former")

    @rule()
    def the_connected_system_is_called(self):
        """PIN then agrees with it, has closed all that is due, and has closed no other."""
        agency = self.agencies[0]
        stored = with_findings(agency.id).filter(system=self.connected)
        for who in PEOPLE:
            theirs = Card.objects.filter(
                company=agency, agent_user=self.ids[who], listed_until=None
            )
            for account in stored.filter(remote_id=self.mailboxes[who], card_id=None):
                if card := theirs.first():
                    change_account(
                        **self.by(self.operator, 0), account_id=account.id, card_id=card.id
                    )
        was_in_use = set(
            stored.exclude(finding="Former")
            .filter(closed_at=None)
            .exclude(remote_id="")  # The closing of an agency drops its connections.
            .values_list("remote_id", flat=True)
        )
        System.objects.update(closed_lately=[]), look_over(agency), run_all("SystemCalls")
        assert all(map(self.mail.is_active, was_in_use))
        assert all(
            self.mail.is_active(a.remote_id) == (not a.closed_at)
            for a in stored.exclude(remote_id="")
        )
        assert not stored.filter(TO_CLOSE | TO_REOPEN)

    @rule(place=places)
    def the_accounts_are_looked_over(self, place):
        look_over(agency := self.agencies[place])
        unasked = with_findings(agency.id).filter(finding="Former", is_watched=True, asked_at=None)
        heads = manager_ids([agency.id])[agency.id]
        assert not (heads and unasked.filter(system=self.systems[place]))

    @invariant()
    def the_front_says_what_the_view_says(self):
        """Its tokens last from step to step, so most of its yeses are remembered ones."""
        for who, agency in product(PEOPLE, self.agencies):
            if (id_ := self.ids[who]) not in self.tokens:
                self.tokens[id_] = Api(self.user(who)).token
            query = f"permission={MEMBER}&companyId={agency.id}"
            answer = Api(token=self.tokens[id_]).get(f"access/check?{query}")
            said = {n.lower(): answer[n] for n in TOLD if answer.status_code == 204 and n in answer}
            assert (self.front.ask(self.tokens[id_], query) or {}) == said

    @invariant()
    def no_open_invitation_would_be_refused_by_the_rule(self):
        for who in PEOPLE:
            for sent in invitations_to(self.user(who)):
                assert self.model(who, self.place_of(sent)).counts(sent.role, sent.created_at)

    @invariant()
    def the_rules_hold(self):
        assert snapshots.violations() == []
        headed = RoleAssignment.objects.filter(role="agency_head", user__status="Active")
        still_open = Company.objects.filter(closed_at=None).values_list("id", flat=True)
        assert set(headed.values_list("company", flat=True)) == set(still_open)
        working = set(RoleAssignment.objects.values_list("user", "company"))
        assert (
            set(executors().values_list("agent_user_id", "process__origin_agency_company_id"))
            <= working
        )

    @invariant()
    def a_thing_is_due_exactly_while_its_holder_is_leaving(self):
        for item in IssuedItem.objects.select_related("card__membership"):
            card, period = item.card, item.card.membership
            scheduled = [period.terminations, period.resignations] if period else []
            has_left = card.listed_until and not card.is_withdrawn
            is_leaving = has_left or any(s.filter(status="Pending").exists() for s in scheduled)
            assert item.status == ("Due" if is_leaving else "ToGive")

    @invariant()
    def a_card_has_an_open_posting_exactly_while_it_is_in_an_office(self):
        in_office = Card.objects.filter(listed_until=None).exclude(office=None)
        assert sorted(Posting.objects.filter(until=None).values_list("card", "office")) == sorted(
            in_office.values_list("id", "office")
        )

    @invariant()
    def the_events_fold_into_the_tables(self):
        def fold(topic, key, *fields):
            state, versions = {}, {}
            for event in emitted(topic):
                assert event["Version"] == versions.get(event[key], 0) + 1
                versions[event[key]] = event["Version"]
                state[event[key]] = tuple(event[field] for field in fields)
            return state

        def table(sql):
            return {row[0]: row[1:] for row in db.query(sql)}

        assert fold(
            "pin.identity.agent-membership-changed.v1", "MembershipId", "Status", "Reason"
        ) == {str(m.id): (m.status, m.leave_reason) for m in Membership.objects.all()}
        assert fold("pin.identity.users.v1", "UserId", "Type", "Status", "CompanyId") == table(
            "SELECT id::text, type, status, company_id::text FROM users WHERE NOT is_key"
        )
        assert fold(
            "pin.identity.office-posting-changed.v1", "PostingId", "OfficeId", "EndedBy"
        ) == table(
            "SELECT id::text, office_id::text, nullif(ended_by, '') FROM office_postings"
            " WHERE card_id IN (SELECT id FROM agent_cards WHERE membership_id IS NOT NULL)"
        )
        notices = fold("pin.identity.resignation-changed.v1", "ResignationId", "Status")
        pending = Resignation.objects.filter(status="Pending")
        assert {id_ for id_, (status,) in notices.items() if status == "Scheduled"} == {
            str(each.id) for each in pending
        }
        held = {
            (user_id, role["Role"], role["CompanyId"])
            for user_id, (roles,) in fold("pin.identity.access.v1", "UserId", "Roles").items()
            for role in roles
        }
        assert held == set(
            db.query(
                "SELECT user_id::text, role, held.company_id::text"
                " FROM role_assignments held JOIN users ON users.id = user_id"
                " WHERE array_position(withheld_in, held.company_id) IS NULL"
            )
        )


def test_any_history_keeps_the_rules():
    run_state_machine_as_test(Platform, settings=USUAL)


def test_it_notices_an_old_invitation_that_outlives_a_termination(monkeypatch):
    """An invitation to be a manager is neither closed by a decision nor compared with it."""
    close, counts = admission.close_ways_in, admission._counts

    def of_agents_only(user, company_id, at, **more):
        return close(user, company_id, at, **{"roles": ["agent"], **more})

    def any_invitation(ground, *against):
        return ground.way is admission.Way.INVITATION or counts(ground, *against)

    monkeypatch.setattr(admission, "close_ways_in", of_agents_only)
    monkeypatch.setattr(admission, "_counts", any_invitation)
    with pytest.raises(WrongOutcomeError, match="accept_invitation must be refused"):
        run_state_machine_as_test(History, settings=settings(USUAL, phases=[Phase.generate]))
