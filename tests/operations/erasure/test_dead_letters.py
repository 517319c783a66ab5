"""Another producer's dead letter may name a person in fields of its own."""

import json
from uuid import uuid4

import pytest

from consumers.models import DeadLetter
from memberships.operations import erase
from outbox import db
from tests.support.factories import dismiss, hire
from tests.support.pipeline import MEMBERSHIPS

WAYS_TO_NAME = {
    "membership": lambda user: {"MembershipId": str(user.memberships.get().id)},
    "id without dashes": lambda user: {"AgentUserId": user.id.hex},
}


@pytest.mark.parametrize("way", WAYS_TO_NAME)
@pytest.mark.parametrize("name", ["A", "Зинаида Единственная"])
def test_the_name_goes_and_nothing_else(agency, operator, way, name):
    dismiss(agency, agent := hire(agency, full_name=name))
    ids = WAYS_TO_NAME[way](agent)
    value = json.dumps({**ids, "AgentName": name, "Grade": "A"}).encode()
    DeadLetter.objects.create(
        consumer="crm",
        topic=MEMBERSHIPS,
        message_id=uuid4(),
        key=b"",
        value=value,
        headers={},
        error="",
        failed_at=db.now(),
    )

    erase.erase_user(actor=operator, user_id=agent.id)

    left = json.loads(bytes(DeadLetter.objects.get().value))
    assert left == {**ids, "AgentName": "", "Grade": "A"}
