"""Any sequence of operations keeps the invariants, and its events fold into the tables' state."""

from contextlib import suppress
from datetime import date, timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from consumers.crm.queries import executors
from memberships.errors import Refusal
from memberships.models import (
    Invitation,
    IssuedItem,
    Membership,
    Pause,
    Resignation,
    RoleAssignment,
    ScheduledTermination,
    User,
)
from memberships.operations import (
    accounts,
    cards,
    companies,
    invite,
    join,
    leave,
    managers,
    terminate,
)
from memberships.operations.cards import change_card
from memberships.operations.erase import erase_user
from memberships.operations.handover import Handover
from memberships.operations.pause import expire_pauses, pause_access, resume_access
from memberships.operations.reinstate import reinstate
from memberships.operations.select_agency import select_agency
from memberships.queries import snapshots
from outbox import db
from tests.factories import (
    AgencyFactory,
    OperatorFactory,
    UserFactory,
    add_office,
    configure,
    give_notice,
    hire,
    office_head,
    open_deal,
    reach_the_moment,
    schedule,
)
from tests.support import servers
from tests.support.pipeline import emitted

people, places = st.integers(0, 3), st.integers(0, 1)


def attempt(step, *args, **details):
    try:
        step(*args, **details)
    except Refusal as refusal:
        # With nobody to race, the database can only be catching what an operation missed.
        if refusal.__cause__:
            raise


class Platform(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        servers.empty_database()
        self.operator = OperatorFactory()
        self.ids = [UserFactory(user_type=t).id for t in ("Agent", "Agent", "Investor", "Employee")]
        self.agencies = [AgencyFactory(head=self.user(3)), AgencyFactory(open_enrollment=True)]
        configure(self.agencies[0], usual_items=["Key"])
        configure(self.agencies[1], managers_choose_successors=True)
        self.offices = [[add_office(each, name) for name in "AB"] for each in self.agencies]
        for agency in self.agencies:
            hire(agency, self.user(0), card={"office": "A"})
        office_head(self.agencies[0], self.offices[0][0], user=self.user(1))

    def user(self, number):
        return User.objects.get(id=self.ids[number])

    def by_operator(self, place):
        return {"actor": self.operator, "company_id": self.agencies[place].id}

    @rule(who=people, place=places, role=st.sampled_from(["agent", "agent", "agency_admin"]))
    def send_invitation(self, who, place, role):
        attempt(invite.invite, **self.by_operator(place), phone=self.user(who).phone, role=role)

    @rule(
        step=st.sampled_from([join.accept_invitation, join.become_agent, invite.decline_invitation])
    )
    def answer(self, step):
        for sent in Invitation.objects.exclude(phone="").order_by("-created_at")[:2]:
            attempt(step, actor=User.objects.get(phone=sent.phone), invitation_id=sent.id)

    @rule(place=places, step=st.sampled_from([invite.revoke_invitation, invite.resend_invitation]))
    def manage_invitation(self, place, step):
        attempt(
            step,
            **self.by_operator(place),
            invitation_id=Invitation.objects.latest("created_at").id,
        )

    @rule(
        who=people,
        place=places,
        step=st.sampled_from([join.become_agent, leave.leave_agency, select_agency]),
    )
    def enrol_leave_or_select(self, who, place, step):
        attempt(step, actor=self.user(who), company_id=self.agencies[place].id)

    @rule(who=people, step=st.sampled_from([join.become_agent, leave.become_investor]))
    def change_type(self, who, step):
        attempt(step, actor=self.user(who))

    @rule(who=people, place=places, successors=st.sets(people, min_size=1, max_size=2))
    def exclude(self, who, place, successors):
        handover = Handover(shared_among=tuple(self.ids[number] for number in successors))
        details = {"agent_user_id": self.ids[who], "handover": handover}
        attempt(terminate.terminate_membership, **self.by_operator(place), **details)

    @rule(who=people, place=places, step=st.sampled_from([schedule, open_deal]))
    def schedule_or_work(self, who, place, step):
        attempt(step, self.agencies[place], self.user(who))

    @rule(who=people, place=places)
    def cancel(self, who, place):
        attempt(
            terminate.cancel_termination, **self.by_operator(place), agent_user_id=self.ids[who]
        )

    @rule(who=people, place=places, successor=st.none() | people)
    def resign(self, who, place, successor):
        handover = Handover(None if successor is None else self.ids[successor])
        attempt(give_notice, self.agencies[place], self.user(who), handover=handover)

    @rule(who=people, place=places)
    def withdraw_notice(self, who, place):
        attempt(leave.withdraw_notice, actor=self.user(who), company_id=self.agencies[place].id)

    @rule(who=people, place=places, successor=people)
    def name_a_successor(self, who, place, successor):
        details = {"agent_user_id": self.ids[who], "handover": Handover(self.ids[successor])}
        attempt(terminate.name_successors, **self.by_operator(place), **details)

    @rule(timers_run=st.booleans(), kinds=st.sets(st.sampled_from(["termination", "notice"])))
    def time_passes(self, timers_run, kinds):
        reach_the_moment(*(Resignation if k == "notice" else ScheduledTermination for k in kinds))
        Pause.objects.filter(status="Paused", until__isnull=False).update(until=db.now())
        if timers_run:
            expire_pauses()
            terminate.run_due_terminations()
            leave.run_due_resignations()
            overdue = Resignation.objects.filter(status="Pending", effective_at__lte=db.now())
            assert not overdue.exists(), "A resignation waits for nobody."

    @rule(who=people, place=places, role=st.sampled_from(["agency_head", "agency_admin", None]))
    def appoint_or_remove(self, who, place, role):
        ids = {**self.by_operator(place), "user_id": self.ids[who]}
        attempt(managers.appoint_manager, **ids, role=role) if role else attempt(
            managers.remove_manager, **ids
        )

    @rule(
        place=places,
        step=st.sampled_from([companies.suspend_company, companies.reactivate_company]),
    )
    def suspend_or_reactivate(self, place, step):
        step(**self.by_operator(place))

    @rule(who=people, step=st.sampled_from([accounts.block_user, accounts.unblock_user]))
    def block_or_unblock(self, who, step):
        attempt(step, actor=self.operator, user_id=self.ids[who])

    @rule(
        who=people, place=places, step=st.sampled_from([pause_access, pause_access, resume_access])
    )
    def pause_or_resume(self, who, place, step):
        timed = {"until": db.now() + timedelta(days=1)} if step is pause_access and who % 2 else {}
        attempt(step, **self.by_operator(place), user_id=self.ids[who], **timed)

    @rule(who=people, place=places)
    def offer_to_reinstate(self, who, place):
        attempt(reinstate, **self.by_operator(place), agent_user_id=self.ids[who])

    @rule(
        who=people,
        place=places,
        fields=st.sampled_from(
            [
                {"full_name": "Set"},
                {"is_mistake": True},
                {"office": "B"},
                {"office": ""},
                {"started_on": date(2020, 1, 1)},
            ]
        ),
    )
    def correct_a_card(self, who, place, fields):
        for card in self.user(who).cards.filter(company=self.agencies[place])[:1]:
            attempt(change_card, **self.by_operator(place), card_id=card.id, **fields)

    @rule(who=people, place=places, office=st.sampled_from([0, 1, None]))
    def transfer(self, who, place, office):
        office_id = None if office is None else self.offices[place][office].id
        attempt(
            cards.transfer,
            **self.by_operator(place),
            agent_user_id=self.ids[who],
            office_id=office_id,
        )

    @rule(who=people, place=places, headed=st.sets(places, min_size=1))
    def appoint_to_offices(self, who, place, headed):
        role = {"role": "office_head", "office_ids": [self.offices[place][n].id for n in headed]}
        attempt(managers.appoint_manager, **self.by_operator(place), user_id=self.ids[who], **role)

    @rule(who=people, ends=st.booleans())
    def the_heads_of_offices_act(self, who, ends):
        """Whatever one of them succeeds in was within their offices, and not against a manager."""
        for held in RoleAssignment.objects.filter(role="office_head"):
            target, by = self.user(who), {"actor": held.user, "company_id": held.company_id}
            here = {"company": held.company_id}
            is_theirs = target.cards.filter(listed_until=None, office__in=held.office_ids).exists()
            is_manager = target.roles.filter(**here).exclude(role="agent").exists()
            with suppress(Refusal):
                if ends:
                    terminate.terminate_membership(**by, agent_user_id=target.id)
                else:
                    pause_access(**by, user_id=target.id)
                assert (is_theirs, is_manager) == (True, False)

    @rule(who=people)
    def erase_and_come_anew(self, who):
        user = self.user(who)
        attempt(erase_user, actor=self.operator, user_id=user.id)
        if self.user(who).erased_at:
            self.ids[who] = UserFactory(phone=user.phone).id

    @invariant()
    def the_rules_hold(self):
        assert snapshots.violations() == []
        headed = RoleAssignment.objects.filter(role="agency_head", user__status="Active")
        assert set(headed.values_list("company", flat=True)) == {a.id for a in self.agencies}
        working = set(RoleAssignment.objects.values_list("user", "company"))
        assert (
            set(executors().values_list("agent_user_id", "process__origin_agency_company_id"))
            <= working
        )

    @invariant()
    def a_thing_is_due_exactly_while_its_holder_is_leaving(self):
        for item in IssuedItem.objects.select_related("membership__card"):
            period = item.membership
            has_left = period.left_at and not period.card.is_withdrawn
            scheduled = [period.terminations, period.resignations]
            is_leaving = has_left or any(s.filter(status="Pending").exists() for s in scheduled)
            assert item.status == ("Due" if is_leaving else "Issued")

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
            "SELECT id::text, type, status, company_id::text FROM users"
        )
        assert fold(
            "pin.identity.office-posting-changed.v1", "PostingId", "OfficeId", "EndedBy"
        ) == table("SELECT id::text, office_id::text, nullif(ended_by, '') FROM office_postings")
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


TestPlatform = Platform.TestCase
TestPlatform.settings = settings(max_examples=15, stateful_step_count=30)
