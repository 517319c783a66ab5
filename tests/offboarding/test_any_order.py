"""Duplicated and shuffled across topics, a history leaves every consumer in the same state."""

from contextlib import suppress

from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from consumers import runner
from consumers.crm import operations as crm
from consumers.definition import enabled
from consumers.models import DeadLetter
from memberships.errors import Refusal
from memberships.operations.handover import Handover
from outbox import db
from outbox.models import Message
from tests.factories import AgencyFactory, UserFactory, dismiss, hire, open_deal, win_deal
from tests.support import servers

STATE = [
    "SELECT membership_id, status, ends_at, version FROM crm_roster",
    "SELECT id, removed_at IS NULL FROM crm_participants",
    "SELECT id, status, amount FROM rewards_commissions",
    "SELECT agent_user_id, company_id, may_accrue, earned FROM rewards_agent_performance",
    "SELECT recipient_id, kind, membership_id FROM notifications",
    "SELECT chat_id, user_id, membership_id, removed_at IS NULL FROM messenger_chat_members",
    "SELECT user_id, roles::text FROM access_effective_rights",
]


def assist(agency, agent):
    crm.assign_role(
        actor=agency.head, seen=open_deal(agency, agency.head), role="CoAgent", user_id=agent.id
    )


def go(agency, agent):
    dismiss(agency, agent, handover=Handover(agency.head.id))


steps = st.tuples(
    st.sampled_from([hire, go, open_deal, win_deal, assist]), st.booleans(), st.booleans()
)


def state_after(batches):
    with transaction.atomic():
        for batch in batches:
            for consumer in enabled().values():
                runner.process(consumer, [m for m in batch if m.topic in consumer.topics])
        state = [sorted(db.query(sql), key=str) for sql in STATE]
        assert not DeadLetter.objects.exists()
        transaction.set_rollback(True)
    return state


@settings(max_examples=12)
@given(history=st.lists(steps, min_size=8, max_size=20), chance=st.randoms(use_true_random=True))
def test_every_consumer_reaches_the_same_state(history, chance):
    servers.empty_database()
    agencies, agents = AgencyFactory.create_batch(2), UserFactory.create_batch(2)
    for step, place, who in [(hire, 0, 0), (hire, 1, 0), (hire, 0, 1), *history]:
        with suppress(Refusal):
            step(agencies[place], agents[who])
    messages = [
        runner.Envelope(m.topic, m.message_id, m.key.encode(), m.payload.encode(), m.headers)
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
    assert state_after(batches) == state_after([messages])
