"""Random histories of two agencies and four people, with every way in and out.

A model of the rule for coming back follows along, and says whether each step must succeed.
"""

from collections import defaultdict
from contextlib import suppress
from copy import deepcopy
from datetime import date, timedelta
from functools import partial
from itertools import product
from typing import NamedTuple

from django.db import transaction
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from memberships import access, errors, queries
from memberships.auth import authentication, credentials
from memberships.models import (
    BatchLine,
    Card,
    Company,
    Invitation,
    JoinRequest,
    Membership,
    Pause,
    Resignation,
    RoleAssignment,
    ScheduledTermination,
    TerminationBatch,
    User,
)
from memberships.operations import (
    accounts,
    cards,
    companies,
    invite,
    join,
    join_links,
    join_requests,
    leave,
    managers,
    matching,
    mirror,
    staff,
    terminate,
)
from memberships.operations.closing import close_company
from memberships.operations.erase import erase_user
from memberships.operations.handover import Handover
from memberships.operations.pause import expire_pauses, pause_access, resume_access
from memberships.operations.reinstate import reinstate
from memberships.operations.select_agency import select_agency
from memberships.operations.terminate_many import terminate_many
from outbox import db
from tests.support import factories as make
from tests.support import servers
from tests.support.coming_back import RANKS, ComingBack
from tests.support.jobs import run_due_exits

PEOPLE, PLACES, OPEN_TO_ALL = range(4), range(2), 1
people, places = st.sampled_from(PEOPLE), st.sampled_from(PLACES)
manager_roles = st.sampled_from(["agency_head", "agency_admin", "office_head"])
SUCCESSORS = errors.HasActiveProcesses, errors.ValidationFailed
LAST_HEAD = (errors.LastAgencyHead,)


class WrongOutcomeError(AssertionError):
    pass


class Held(NamedTuple):
    is_agent: bool = False
    manager_role: str | None = None
    offices: frozenset = frozenset()

    @property
    def role(self):
        return self.manager_role or ("agent" if self.is_agent else None)

    def would_gain(self, role, offices=frozenset()):
        is_higher = RANKS.index(role) > RANKS.index(self.manager_role)
        return is_higher or (role == self.manager_role and not offices <= self.offices)


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        servers.empty_database()
        self.models, self.tried, self.holders = defaultdict(ComingBack), {}, {}
        self.operator = make.OperatorFactory()
        secret = credentials.issue_credential(name="source", is_source=True)
        _account, self.source = authentication.identify(f"Bearer {secret}")
        types = ("Agent", "Agent", "Investor", "Employee")
        self.ids = [make.UserFactory(user_type=each).id for each in types]
        self.spare_phones = [f"+7997000000{who}" for who in PEOPLE]
        first = make.AgencyFactory(head=self.user(3))
        self.agencies = [first, make.AgencyFactory(open_enrollment=True)]
        make.configure(first, usual_items=["Key"])
        make.configure(self.agencies[1], managers_choose_successors=True)
        self.offices = [[make.add_office(each, name) for name in "AB"] for each in self.agencies]
        make.office_head(first, self.offices[0][0], user=self.user(1))
        for place in PLACES:  # An agent who has yet to answer an invitation to be a head.
            self.send_invitation(0, place, "agency_head", to_spare=False)
            card = {"card": {"office": "A"}, "agent_user_id": self.ids[0]}
            mirror.put_agent(**self.by(self.source, place), **card)

    def user(self, who):
        return User.objects.get(id=self.ids[who])

    def agency(self, place):
        return Company.objects.get(id=self.agencies[place].id)

    def place_of(self, row):
        return [each.id for each in self.agencies].index(row.company_id)

    def by(self, actor, place):
        return {"actor": actor, "company_id": self.agencies[place].id}

    def model(self, who, place):
        return self.models[self.ids[who], self.agencies[place].id]

    def held(self, who, place):
        return self.all_held()[self.ids[who], self.agencies[place].id]

    def all_held(self):
        found = defaultdict(Held)
        for each in RoleAssignment.objects.exclude(company=None):
            own = {"manager_role": each.role, "offices": frozenset(each.office_ids)}
            key = each.user_id, each.company_id
            found[key] = found[key]._replace(**{"is_agent": True} if each.role == "agent" else own)
        return found

    def is_active(self, place):
        return self.agency(place).status == "Active"

    def admits(self, who, place, role, given_at, **how):
        return self.is_active(place) and self.model(who, place).counts(role, given_at, **how)

    def is_ending(self, who, place):
        """Whether a scheduled exit's moment has come."""
        theirs = {
            "membership__agent_user": self.ids[who],
            "membership__company": self.agencies[place],
        }
        return any(
            kind.objects.filter(**theirs, status="Pending", effective_at__lte=db.now()).exists()
            for kind in (ScheduledTermination, Resignation)
        )

    def take(self, step, must=None, *, unless=(), **details):
        """Take a step that must succeed, or must not. With None, the model has no opinion.

        `unless` are the refusals of other rules, such as the Executor guard. Returns whether
        the step was taken.
        """
        before, refusal = self.all_held(), None
        try:
            step(**details)
        except errors.Refusal as error:
            # With nobody to race, the database can only be catching what an operation missed.
            if (refusal := error).__cause__:
                raise
        if must is not None and bool(must) != (refusal is None) and not isinstance(refusal, unless):
            wanted = f"succeed, and got {refusal!r}" if must else "be refused"
            raise WrongOutcomeError(f"{step.__name__} must {wanted}")
        self.follow(before, is_way_in=bool(must), is_own=step is leave.become_investor)
        return refusal is None

    def follow(self, before, *, is_way_in=False, is_own=False):
        """Tell the model who has gained or lost a place or a role."""
        after, now = self.all_held(), db.now()
        for key in before.keys() | after.keys():
            was, held, model = before[key], after[key], self.models[key]
            if was.role and not held.role:
                theirs = Membership.objects.filter(agent_user=key[0], company=key[1])
                by_choice = (
                    theirs.latest("joined_at").leave_reason == "SelfLeave"
                    if was.is_agent
                    else is_own
                )
                model.go(now, was.role, was.offices, by_choice=by_choice)
            elif held.is_agent > was.is_agent or was.would_gain(held.manager_role, held.offices):
                assert is_way_in, "Someone got in by a step that the model does not know."
                if held.manager_role == was.manager_role and was.offices - held.offices:
                    model.decide("demotion", now, was.role, was.offices - held.offices)
                gained = "agent" if held.is_agent > was.is_agent else held.manager_role
                model.readmit(gained, held.offices - was.offices)
                if RANKS.index(held.manager_role) > RANKS.index(was.manager_role):
                    model.lift("schedule")  # A promotion cancels a scheduled termination.
            elif held != was:
                model.decide("demotion", now, was.role, was.offices - held.offices)

    @invariant()
    def whoever_has_lost_something_tries_every_way_back(self):
        """Each try is rolled back, so that the history goes on from the loss."""
        for who, place in product(PEOPLE, PLACES):
            standing = self.model(who, place).standing
            if standing != self.tried.get((who, place), []):
                self.tried[who, place] = deepcopy(standing)
                self.try_every_way(who, place)

    def try_every_way(self, who, place):
        for way_in in [
            partial(self.accept_every_invitation, who),
            partial(self.enrol, who, place),
            partial(self.put_agent, who, place, rejoin=False),
            partial(self.appoint_or_demote, who, place, "agency_head", (), by="source"),
        ]:
            models = deepcopy(self.models)
            with transaction.atomic():
                way_in()
                transaction.set_rollback(True)
            self.models = models

    # The ways in.

    @rule(
        who=people,
        place=places,
        role=st.sampled_from(["agent", "agent", "agency_admin", "agency_head"]),
        to_spare=st.sampled_from([False, False, True]),
    )
    def send_invitation(self, who, place, role, to_spare):
        phone = self.spare_phones[who] if to_spare else self.user(who).phone
        self.take(invite.invite, **self.by(self.operator, place), phone=phone, role=role)

    @rule(who=people)
    def accept_every_invitation(self, who):
        """Also those that are closed, latest first."""
        user = self.user(who)
        for sent in Invitation.objects.filter(queries.addressed_to(user)).order_by("-created_at")[
            :4
        ]:
            sent.refresh_from_db()
            place, step = self.place_of(sent), join.accept_invitation
            held, admits = (
                self.held(who, place),
                self.admits(who, place, sent.role, sent.created_at),
            )
            if sent.role == "agent":
                step, admits = join.become_agent, admits and not held.is_agent
            elif not held.would_gain(sent.role):
                admits = True  # It changes nothing.
            is_open = user.is_active and sent.status == "Pending"
            self.take(step, is_open and admits, actor=user, invitation_id=sent.id)

    @rule(who=people)
    def decline_an_invitation(self, who):
        for sent in queries.invitations_to(user := self.user(who)).order_by("created_at")[:1]:
            self.take(invite.decline_invitation, user.is_active, actor=user, invitation_id=sent.id)

    @rule(step=st.sampled_from([invite.revoke_invitation, invite.resend_invitation]))
    def manage_an_invitation(self, step):
        sent = Invitation.objects.latest("created_at")
        self.take(step, **self.by(self.operator, self.place_of(sent)), invitation_id=sent.id)

    @rule(who=people, place=places, answer=st.sampled_from(["approve", "decline", None]))
    def ask_and_be_answered(self, who, place, answer):
        user, by_operator = self.user(who), self.by(self.operator, place)
        asked = JoinRequest.objects.filter(
            user=user, company=self.agencies[place], status="Pending"
        )
        if self.is_active(place) and not asked.exists():
            may = user.is_active and not (self.held(who, place).is_agent or self.waits(who, place))
            token = join_links.make_link(**by_operator).token
            self.take(join_requests.ask_to_join, may, actor=user, token=token)
        for request in asked.all():
            ids = {**by_operator, "request_id": request.id}
            if answer == "approve":
                self.take(join_requests.approve_request, self.is_active(place), **ids)
            elif answer:
                self.take(join_requests.decline_request, True, **ids)
                self.model(who, place).decide("decline", db.now())

    def waits(self, who, place):
        """No history lasts 30 days. The card says whether an exit was a termination."""
        kinds = {each.kind for each in self.model(who, place).barring("agent")} - {"pause"}
        theirs = self.user(who).cards.filter(company=self.agencies[place])
        last = theirs.order_by("membership__joined_at").last()
        is_terminated = last and last.listed_reason == "ExcludedByAgency" and not last.is_mistake
        return bool(kinds & {"decline", "card"} or (kinds and is_terminated))

    @rule(who=people, place=st.sampled_from([0, OPEN_TO_ALL, OPEN_TO_ALL]))
    def enrol(self, who, place):
        user = self.user(who)
        may = place == OPEN_TO_ALL and user.is_active and not self.held(who, place).is_agent
        self.take(
            join.become_agent,
            may and self.admits(who, place, "agent", None),
            **self.by(user, place),
        )

    @rule(who=people, place=places, rejoin=st.booleans())
    def put_agent(self, who, place, rejoin):
        admits = self.admits(who, place, "agent", db.now() if rejoin else None, is_put=True)
        must = self.held(who, place).is_agent or (admits and self.user(who).is_active)
        details = {"agent_user_id": self.ids[who], "rejoin": rejoin}
        self.take(mirror.put_agent, must, **self.by(self.source, place), **details)

    @rule(
        who=people,
        place=places,
        role=manager_roles,
        headed=st.sets(places, min_size=1),
        by=st.sampled_from(["operator", "source", "source, with rejoin"]),
    )
    def appoint_or_demote(self, who, place, role, headed, by):
        offices = frozenset(self.offices[place][n].id for n in headed if role == "office_head")
        is_put, rejoin = by != "operator", "rejoin" in by
        if by == "operator" and role == "agency_head":
            must = True  # It also reopens a closed agency.
        elif self.held(who, place).would_gain(role, offices):
            given_at = db.now() if rejoin or not is_put else None
            gained = offices - self.held(who, place).offices
            must = self.admits(who, place, role, given_at, is_put=is_put, offices=gained)
        else:
            must = not self.agency(place).closed_at
        self.take(
            managers.appoint_manager,
            must and self.user(who).is_active,
            unless=LAST_HEAD,
            **self.by(self.source if is_put else self.operator, place),
            user_id=self.ids[who],
            role=role,
            office_ids=offices,
            rejoin=rejoin,
        )

    @rule(who=people, place=places)
    def offer_to_reinstate(self, who, place):
        theirs = self.user(who).memberships.filter(company=self.agencies[place])
        last = theirs.order_by("joined_at").last()
        must = last and last.leave_reason == "ExcludedByAgency" and self.is_active(place)
        ids = {**self.by(self.operator, place), "agent_user_id": self.ids[who]}
        self.take(reinstate, bool(must), **ids)

    # The ways out.

    @rule(who=people, place=places)
    def leave_at_once(self, who, place):
        user = self.user(who)
        may = user.is_active and self.held(who, place).is_agent and not self.is_ending(who, place)
        unless = *LAST_HEAD, errors.HasActiveProcesses
        self.take(leave.leave_agency, may, unless=unless, **self.by(user, place))

    @rule(who=people, step=st.sampled_from([join.become_agent, leave.become_investor]))
    def change_type(self, who, step):
        self.take(step, actor=self.user(who))

    @rule(who=people, place=places, successors=st.sets(people, max_size=2), is_later=st.booleans())
    def dismiss(self, who, place, successors, is_later):
        model = self.model(who, place)
        is_second = is_later and any(each.kind == "schedule" for each in model.standing)
        is_done = self.take(
            terminate.terminate_membership,
            self.held(who, place).is_agent and not is_second,
            unless=(*LAST_HEAD, *SUCCESSORS[: 1 + bool(successors)]),
            **self.by(self.operator, place),
            agent_user_id=self.ids[who],
            handover=Handover(shared_among=tuple(self.ids[each] for each in successors)),
            effective_at=db.now() + timedelta(days=1) if is_later else None,
        )
        if is_done and is_later:
            model.decide("schedule", db.now())

    @rule(place=places)
    def terminate_every_plain_agent(self, place):
        agency = self.agencies[place]
        plain = [self.user(who) for who in PEOPLE if self.held(who, place).role == "agent"]
        ids = [make.membership_of(user, agency).card.id for user in plain]
        self.take(terminate_many, True, **self.by(self.operator, place), card_ids=ids)
        for line in BatchLine.objects.filter(batch=TerminationBatch.objects.latest("created_at")):
            assert line.membership.left_at or line.refusal == errors.HasActiveProcesses.title

    @rule(who=people, place=places)
    def cancel_a_termination(self, who, place):
        model, ids = self.model(who, place), self.by(self.operator, place)
        is_scheduled = any(each.kind == "schedule" for each in model.standing)
        self.take(terminate.cancel_termination, is_scheduled, **ids, agent_user_id=self.ids[who])
        model.lift("schedule")

    @rule(who=people, place=places, successor=st.none() | people)
    def give_notice(self, who, place, successor):
        handover = Handover(None if successor is None else self.ids[successor])
        must = None if self.held(who, place).is_agent else False
        details = {"agency": self.agencies[place], "agent": self.user(who), "handover": handover}
        self.take(make.give_notice, must, **details)

    @rule(who=people, place=places)
    def withdraw_notice(self, who, place):
        self.take(leave.withdraw_notice, **self.by(self.user(who), place))

    @rule(who=people, place=places, days=st.integers(1, 20))
    def move_the_exits(self, who, place, days):
        """Neither lifts a decision, nor gives anything back."""
        when, ids = {"effective_at": db.now() + timedelta(days)}, self.by(self.operator, place)
        is_scheduled = any(each.kind == "schedule" for each in self.model(who, place).standing)
        must = None if is_scheduled else False
        self.take(terminate.move_termination, must, **ids, **when, agent_user_id=self.ids[who])
        self.take(leave.move_notice, **self.by(self.user(who), place), **when)

    @rule(who=people, place=places, successor=people)
    def name_a_successor(self, who, place, successor):
        details = {"agent_user_id": self.ids[who], "handover": Handover(self.ids[successor])}
        self.take(terminate.name_successors, **self.by(self.operator, place), **details)

    @rule(timers_run=st.booleans(), kinds=st.sets(st.sampled_from(["termination", "notice"])))
    def time_passes(self, timers_run, kinds):
        before = self.all_held()
        make.reach_the_moment(
            *(Resignation if k == "notice" else ScheduledTermination for k in kinds)
        )
        timed = Pause.objects.filter(status="Paused", until__gt=db.now())
        for key in timed.values_list("user", "company"):
            self.models[key].lift("pause")
        timed.update(until=db.now())
        if timers_run:
            expire_pauses()
            run_due_exits()
            overdue = Resignation.objects.filter(status="Pending", effective_at__lte=db.now())
            assert not overdue.exists(), "A resignation waits for nobody."
        self.follow(before)

    @rule(who=people, place=places)
    def remove_a_manager(self, who, place):
        self.take(
            managers.remove_manager,
            bool(self.held(who, place).manager_role),
            unless=(*LAST_HEAD, errors.HasActiveProcesses),
            **self.by(self.operator, place),
            user_id=self.ids[who],
        )

    @rule(who=people, place=places, is_timed=st.booleans())
    def pause(self, who, place, is_timed):
        ids = {**self.by(self.operator, place), "user_id": self.ids[who]}
        until = db.now() + timedelta(days=1) if is_timed else None
        must = bool(self.held(who, place).role) and not (until and self.is_cut_off(who, place))
        if self.take(pause_access, must, unless=LAST_HEAD, **ids, until=until):
            self.note_pause(who, place)

    @rule(who=people, place=places)
    def cut_off(self, who, place):
        ids = {**self.by(self.operator, place), "user_id": self.ids[who]}
        must = bool(self.held(who, place).role)
        if self.take(pause_access, must, unless=LAST_HEAD, **ids, cut_off=True):
            self.note_pause(who, place)

    def is_cut_off(self, who, place):
        theirs = Pause.objects.filter(user=self.ids[who], company=self.agencies[place])
        return theirs.filter(status="Paused", cut_off_at__isnull=False).exists()

    def note_pause(self, who, place):
        if not any(each.kind == "pause" for each in self.model(who, place).standing):
            self.model(who, place).decide("pause", db.now())

    @rule(who=people, place=places)
    def resume(self, who, place):
        ids = {**self.by(self.operator, place), "user_id": self.ids[who]}
        self.take(resume_access, bool(self.held(who, place).role), **ids)
        self.model(who, place).lift("pause")

    @rule(who=people, ends=st.booleans())
    def the_heads_of_offices_act(self, who, ends):
        """Whatever one of them succeeds in was within their offices, and not against a manager."""
        for held in RoleAssignment.objects.filter(role="office_head"):
            target, by = self.user(who), self.by(held.user, place := self.place_of(held))
            is_theirs = target.cards.filter(listed_until=None, office__in=held.office_ids).exists()
            may = None if is_theirs and not self.held(who, place).manager_role else False
            if ends:
                self.take(terminate.terminate_membership, may, **by, agent_user_id=target.id)
            elif self.take(pause_access, may, **by, user_id=target.id):
                self.note_pause(who, place)

    @rule(place=places, then=st.sampled_from(["reactivate", "reactivate", "stay", "close"]))
    def suspend(self, place, then):
        ids = self.by(self.operator, place)
        self.take(companies.suspend_company, True, **ids)
        if then == "close":
            self.take(close_company, True, **ids)
        elif then == "reactivate":
            self.take(companies.reactivate_company, not self.agency(place).closed_at, **ids)

    @rule(who=people)
    def reopen(self, who):
        for place in PLACES:
            if self.agency(place).closed_at:
                self.appoint_or_demote(who, place, "agency_head", (), by="operator")

    # What happens to a person meanwhile.

    @rule(who=people, step=st.sampled_from([accounts.block_user, *[accounts.unblock_user] * 2]))
    def block_or_unblock(self, who, step):
        self.take(step, True, unless=LAST_HEAD, actor=self.operator, user_id=self.ids[who])

    @rule(who=people)
    def change_phone(self, who):
        phone, self.spare_phones[who] = self.spare_phones[who], self.user(who).phone
        ids = {"actor": self.operator, "user_id": self.ids[who]}
        self.take(accounts.change_phone, True, **ids, phone=phone)

    @rule(who=people)
    def erase_and_come_anew(self, who):
        user = self.user(who)
        is_free = not any(self.held(who, place).role for place in PLACES)
        if self.take(erase_user, is_free, actor=self.operator, user_id=user.id):
            self.ids[who] = make.UserFactory(phone=user.phone).id

    @rule(who=people, place=places)
    def select_and_work(self, who, place):
        self.take(select_agency, **self.by(self.user(who), place))
        if self.agencies[place].id in access.company_ids(user := self.user(who)):
            with suppress(errors.Refusal):
                make.open_deal(self.agencies[place], user)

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
        theirs = self.user(who).cards.filter(company=self.agencies[place])
        for card in theirs.order_by("membership__joined_at")[:1]:
            ids = {**self.by(self.operator, place), "card_id": card.id}
            self.take(cards.change_card, **ids, **fields)

    @rule(who=people, place=places, office=st.sampled_from([0, 1, None]))
    def transfer(self, who, place, office):
        office_id = None if office is None else self.offices[place][office].id
        ids = {**self.by(self.operator, place), "agent_user_id": self.ids[who]}
        self.take(cards.transfer, self.held(who, place).is_agent, **ids, office_id=office_id)

    # Cards that have no account.

    def unclaimed(self, place, **state):
        found = Card.objects.filter(company=self.agencies[place], membership=None, **state)
        return found.order_by("id")

    @rule(who=people, place=places, office=st.sampled_from(["", "A"]), invites=st.booleans())
    def add_a_card(self, who, place, office, invites):
        by, user = self.by(self.operator, place), self.user(who)
        stored = set(self.unclaimed(place))
        must = None if self.is_active(place) and not self.held(who, place).is_agent else False
        if self.take(
            staff.add_card, must, **by, full_name="Paper", phone=user.phone, office=office
        ):
            [card] = set(self.unclaimed(place)) - stored
            self.holders[card.id] = user.id
            if invites:
                self.take(staff.invite_card, **by, card_id=card.id)

    @rule(place=places, then=st.sampled_from([None, None, staff.reopen_card]))
    def end_the_cards(self, place, then):
        by = self.by(self.operator, place)
        for card in self.unclaimed(place, listed_until=None):
            key = self.holders.get(card.id) if card.phone else None, by["company_id"]
            is_ended = self.take(staff.end_card, not card.manager_id, **by, card_id=card.id)
            if is_ended and not self.all_held()[key].role:
                self.models[key].decide("card", db.now())
            if is_ended and then:
                self.take(then, **by, card_id=card.id)

    @rule(who=people, place=places)
    def match_a_card(self, who, place):
        for card in self.unclaimed(place, listed_until=None)[:1]:
            must = None if self.held(who, place).is_agent else False
            ids = {**self.by(self.operator, place), "card_id": card.id}
            self.take(matching.match_card, must, **ids, agent_user_id=self.ids[who])

    @rule(place=places, step=st.sampled_from([matching.take_card_back, matching.confirm_exit]))
    def say_who_took_a_card(self, place, step):
        for card in Card.objects.filter(company=self.agencies[place], taken_at__isnull=False):
            self.take(step, **self.by(self.operator, place), card_id=card.id)
