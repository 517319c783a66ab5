"""Duplicated and shuffled across topics, a history leaves every consumer in the right state."""

from collections import Counter

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from consumers import runner
from consumers.crm import operations as crm
from consumers.definition import enabled
from consumers.models import DeadLetter
from memberships.errors import AlreadyInAgency, MembershipNotActive, NotFound, ValidationFailed
from memberships.operations.handover import Handover
from outbox import db
from outbox.envelopes import Envelope
from outbox.models import Message
from tests.support import servers
from tests.support.factories import (
    AgencyFactory,
    UserFactory,
    dismiss,
    hire,
    membership_of,
    open_deal,
    win_deal,
)

STATE = {
    "roster": "SELECT membership_id, status, ends_at, version FROM crm_roster",
    "participants": "SELECT process_id, agent_user_id, membership_id, role, removed_at IS NULL"
    " FROM crm_participants",
    "commissions": "SELECT id, status, amount FROM rewards_commissions",
    "performance": "SELECT agent_user_id, company_id, may_accrue, earned"
    " FROM rewards_agent_performance",
    "notifications": "SELECT recipient_id, kind, membership_id FROM notifications",
    "chats": "SELECT chat_id, user_id, membership_id, removed_at IS NULL"
    " FROM messenger_chat_members",
    "rights": "SELECT user_id, held->>0, (held->>1)::uuid"
    " FROM access_effective_rights LEFT JOIN jsonb_array_elements(roles) held ON true",
}


class Story:
    """Takes each step, and notes what it must leave behind without asking any consumer."""

    def __init__(self):
        self.agencies, self.agents = AgencyFactory.create_batch(2), UserFactory.create_batch(2)
        self.working, self.ended, self.seats, self.won = {}, [], [], []
        self.handed_over = set()

    def take(self, step, place, who):
        agency, agent = self.agencies[place], self.agents[who]
        if ((agency, agent) in self.working) == (step == "hire"):
            with pytest.raises(REFUSALS[step]):
                getattr(self, step)(agency, agent)
        else:
            getattr(self, step)(agency, agent)

    def hire(self, agency, agent):
        self.working[agency, agent] = membership_of(hire(agency, agent), agency)

    def go(self, agency, agent):
        self.ended.append(dismiss(agency, agent, handover=Handover(agency.head.id)))
        ended = self.working.pop((agency, agent))
        for deal_id, _user_id, membership_id, role in list(self.seats):
            if (membership_id, role) == (ended.id, "Executor") and deal_id not in dict(self.won):
                self.seats.append((deal_id, agency.head.id, None, "Executor"))
                self.handed_over.add(ended)

    def open_deal(self, agency, agent):
        self._seat(open_deal(agency, agent), agency, agent, "Executor")

    def win_deal(self, agency, agent):
        self._seat(deal := win_deal(agency, agent), agency, agent, "Executor")
        self.won.append((deal.id, (agent.id, agency.id)))

    def assist(self, agency, agent):
        deal = open_deal(agency, agency.head)
        self.seats.append((deal.id, agency.head.id, None, "Executor"))
        crm.assign_role(actor=agency.head, seen=deal, role="CoAgent", user_id=agent.id)
        self._seat(deal, agency, agent, "CoAgent")

    def _seat(self, deal, agency, agent, role):
        self.seats.append((deal.id, agent.id, self.working[agency, agent].id, role))

    def right_state(self):
        active, gone = list(self.working.values()), {m.id for m in self.ended}
        heads = {agency.id: agency.head.id for agency in self.agencies}
        working = {(m.agent_user_id, m.company_id) for m in active}
        wins = Counter(pair for _deal_id, pair in self.won)
        news = [(m, "joined") for m in active + self.ended] + [(m, "excluded") for m in self.ended]
        independent = {agent.id for agent in self.agents} - {user_id for user_id, _ in working}
        state = {
            "roster": [(m.id, "Active", None, 1) for m in active]
            + [(m.id, "Left", m.left_at, 2) for m in self.ended],
            "participants": [(*seat, seat[2] not in gone) for seat in self.seats],
            "commissions": [(deal_id, "Accrued", 1000) for deal_id, _pair in self.won],
            "performance": [
                (*pair, pair in working, 1000 * wins[pair])
                for pair in {(m.agent_user_id, m.company_id) for m in active + self.ended}
            ],
            "notifications": [
                (reader, kind, m.id)
                for m, kind in news
                for reader in (m.agent_user_id, heads[m.company_id])
            ]
            + [(heads[m.company_id], "work_handed_over", None) for m in self.handed_over],
            "chats": [(*seat[:3], seat[2] not in gone) for seat in self.seats],
            "rights": [(user_id, "agent", company_id) for user_id, company_id in working]
            + [(user_id, "agent", None) for user_id in independent]
            + [(user_id, "agency_head", company_id) for company_id, user_id in heads.items()],
        }
        return {name: Counter(rows) for name, rows in state.items()}


REFUSALS = {
    "hire": AlreadyInAgency,
    "go": MembershipNotActive,
    "open_deal": NotFound,
    "win_deal": NotFound,
    "assist": ValidationFailed,
}
steps = st.tuples(st.sampled_from(list(REFUSALS)), st.booleans(), st.booleans())


def state_after(batches):
    with transaction.atomic():
        for batch in batches:
            for consumer in enabled().values():
                runner.process(consumer, [m for m in batch if m.topic in consumer.topics])
        state = {name: Counter(db.query(sql)) for name, sql in STATE.items()}
        assert not DeadLetter.objects.exists()
        transaction.set_rollback(True)
    return state


@settings(max_examples=12)
@given(history=st.lists(steps, min_size=8, max_size=20), chance=st.randoms(use_true_random=True))
def test_every_consumer_reaches_the_same_state(history, chance):
    servers.empty_database()
    story = Story()
    for step in [("hire", 0, 0), ("hire", 1, 0), ("hire", 0, 1), *history]:
        story.take(*step)
    messages = [
        Envelope(m.topic, m.message_id, m.key.encode(), m.payload.encode(), m.headers)
        for m in Message.objects.order_by("id")
    ]

    partitions = {}
    for message in messages:
        partitions.setdefault((message.topic, message.key), []).append(message)
    turns = [(message.topic, message.key) for message in messages]
    chance.shuffle(turns)
    shuffled = []
    for turn in turns:
        shuffled.append(partitions[turn].pop(0))
        if chance.random() < 0.3:
            shuffled.append(chance.choice(shuffled))
    size = chance.randint(1, 10)

    batches = [shuffled[start : start + size] for start in range(0, len(shuffled), size)]
    assert state_after([messages]) == story.right_state()
    assert state_after(batches) == story.right_state()
