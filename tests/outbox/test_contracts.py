import json
from datetime import datetime
from zoneinfo import ZoneInfo

import jsonschema
from django.db import transaction

from consumers.crm.models import Process
from consumers.rewards.models import Commission
from consumers.rewards.operations import pay_commission
from memberships.contracts import CompanyChanged, NoticeRaised
from memberships.models import AuditEntry
from memberships.operations.import_history import Period, import_history
from outbox import asyncapi, db
from outbox.contract import contracts
from outbox.enqueue import enqueue
from outbox.models import Message
from pin_identity import demo
from tests.support.factories import (
    AgencyFactory,
    OperatorFactory,
    employee,
    end_card,
    foreign_exit,
    pause,
)
from tests.support.pipeline import MEMBERSHIPS, deliver, emitted

UUID, MOMENT = {"type": "string", "format": "uuid"}, {"type": "string", "format": "date-time"}
VERSION_1 = {
    "MembershipId": [UUID],
    "AgentUserId": [UUID],
    "CompanyId": [UUID],
    "Status": [{"type": "string"}],
    "JoinedAt": [MOMENT],
    "LeftAt": [MOMENT, {"type": "null"}],
    "Reason": [{"type": "string"}, {"type": "null"}],
    "EffectiveAt": [MOMENT, {"type": "null"}],
    "InvitationId": [UUID, {"type": "null"}],
    "Version": [{"type": "integer"}],
}


def test_real_events_of_every_topic_match_the_document_and_name_nobody(client, pipeline):
    demo.seed("x")
    pipeline.drain()
    live = Process.objects.filter(status="Active").values_list(
        "origin_agent_user_id", "origin_agency_company_id"
    )
    agent_id, agency_id = live[0]
    deliver(foreign_exit(agent_id, agency_id, db.now()))
    with transaction.atomic():
        enqueue(NoticeRaised.to([agent_id], "KeysStopped", agency_id), at=db.now())
    owed = Commission.objects.filter(status="Accrued").earliest("closed_at")
    pay_commission(actor=OperatorFactory(), company_id=owed.company_id, commission_id=owed.id)
    agency = AgencyFactory()
    end_card(agency, employee(agency, phone="+79995550001"), left_because="Переезд")
    document = client.get("/api/asyncapi").json()
    messages = {
        c["address"]: next(iter(c["messages"].values())) for c in document["channels"].values()
    }

    def validator(topic, part):
        schema = {**messages[topic][part], "components": document["components"]}
        return jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())

    for message in Message.objects.all():
        validator(message.topic, "payload").validate(json.loads(message.payload))
        validator(message.topic, "headers").validate(message.headers)
        assert message.payload.isascii() or message.topic == CompanyChanged.topic
        assert "+7999" not in message.payload
    assert set(Message.objects.values_list("topic", flat=True)) == set(messages) == set(contracts())


def test_the_membership_payload_of_version_1_only_ever_grows(agent):
    schema = asyncapi.document()["components"]["schemas"]["MembershipChanged"]

    def types(field):
        return [
            {k: v for k, v in one.items() if k in ("type", "format")}
            for one in field.get("anyOf", [field])
        ]

    assert {name: types(schema["properties"][name]) for name in VERSION_1} == VERSION_1
    assert set(schema["required"]) == {name for name, kinds in VERSION_1.items() if len(kinds) == 1}
    assert set(emitted(MEMBERSHIPS)[0]) >= set(VERSION_1)


def test_every_moment_is_written_in_utc(agency, agent):
    moscow = datetime(2020, 2, 1, 3, tzinfo=ZoneInfo("Europe/Moscow"))
    import_history(
        company_id=agency.id, periods=[Period(1, "+79970000001", "", moscow, None, None)]
    )
    pause(agency, agent, until=moscow.replace(year=2100))

    written = str(
        [
            *Message.objects.values_list("payload", "headers"),
            *AuditEntry.objects.values_list("data"),
        ]
    )
    assert [text in written for text in ("2020-02-01T00:00:00Z", "+03:00")] == [True, False]
