"""A platform asks about its people, and mirrors them, by its own ids."""

import json
from datetime import timedelta
from functools import partial
from uuid import uuid4

import pytest
from django.conf import settings

from consumers.models import DeadLetter
from consumers.webhooks import operations as webhooks
from consumers.webhooks.consumer import queue
from consumers.webhooks.models import Delivery
from memberships.auth import credentials
from memberships.contracts import CompanyChanged, UserChanged
from memberships.models import Company, Pause, User
from memberships.operations import accounts, erase
from outbox import db
from outbox.envelopes import Envelope
from outbox.models import Message
from tests.support import factories as make
from tests.support.api import Api, ok, refused
from tests.support.front import FrontInProcess
from tests.support.pipeline import emitted
from tests.support.races import queued_on

BOOK, SIGNED_IN, PHONE = "chessboard.book", "identity.signed-in", "+79995550101"


@pytest.fixture
def source():
    return Api(token=credentials.issue_credential(name="source", is_source=True))


@pytest.fixture
def named(agency, agent):
    Company.objects.filter(id=agency.id).update(external_id="дом/7")
    User.objects.filter(id=agent.id).update(external_id="1002")


@pytest.fixture(params=["view", "front"])
def ask(request):
    """The headers of a yes, less its trace and its caching, or None."""
    front = FrontInProcess()

    def ask(user, query):
        token = tokens.setdefault(user.id, Api(user).token)
        if request.param == "front":
            found = front.ask(token, query)
        elif (found := Api(token=token).get(f"access/check?{query}")).status_code != 204:
            return None
        told = ("user-external", "company", "company-external", "office")
        return found and [found[f"x-{name}-id"] for name in told] + [found["x-roles"]]

    tokens = {}
    yield ask
    front.close()


def test_a_yes_has_every_header_and_follows_a_changed_id(ask, named, agency, agent, source):
    query = f"companyExternalId=%D0%B4%D0%BE%D0%BC%2F7&permission={BOOK}"
    right = ["1002", str(agency.id), "%D0%B4%D0%BE%D0%BC%2F7", "", "agent"]
    assert ask(agent, query) == ask(agent, f"permission={BOOK}&companyId={agency.id}") == right
    assert ask(agent, "permission=catalog.view") == ["1002", "", "", "", ""]
    for wrong in (f"&companyId={agency.id}", "&companyExternalId=7", "&permission=catalog.view"):
        assert ask(agent, query + wrong) is None

    ok(source.patch(f"users/{agent.id}", {"externalId": "1003"}))
    assert ask(agent, query)[0] == "1003"
    ok(source.patch(f"companies/{agency.id}", {"externalId": "8"}))
    assert ask(agent, query) is None


def test_every_person_is_signed_in_and_no_agency_is_named_for_a_stranger(
    ask, named, agency, agent, operator
):
    for person in (make.UserFactory(user_type="Employee"), operator):
        for where in ("", f"&companyId={agency.id}", "&companyExternalId=none"):
            assert ask(person, f"permission={SIGNED_IN}{where}") == [""] * 5

    make.pause(agency, agent, until=db.now() + timedelta(days=1))
    query = f"permission={SIGNED_IN}&companyId={agency.id}"
    assert ask(agent, query) == ["1002", "", "", "", ""]
    Pause.objects.update(until=db.now())
    assert ask(agent, query)[-1] == "agent"


def test_no_key_is_signed_in(source):
    assert source.get("access/check", {"permission": SIGNED_IN}).status_code == 403


def test_many_checks_by_either_id_are_answered_from_one_statement(
    named, agency, agent, operator, django_assert_num_queries
):
    paused, blocked = make.hire(agency), make.hire(agency)
    make.pause(agency, paused), accounts.block_user(actor=operator, user_id=blocked.id)
    here, api = {"companyId": agency.id}, Api(token=credentials.issue_credential(name="reader"))
    table = [
        ({"userId": agent.id, **here}, BOOK, True),
        ({"userExternalId": 1002, "companyExternalId": "дом/7"}, BOOK, True),
        ({"userExternalId": "1002", "companyExternalId": "8"}, BOOK, False),
        ({"userExternalId": "1002"}, BOOK, False),
        ({"userExternalId": "1002"}, "catalog.view", True),
        ({"userId": agent.id, **here}, "identity.users.manage", False),
        ({"userId": agency.head.id, **here}, "identity.users.manage", True),
        ({"userId": paused.id, **here}, BOOK, False),
        ({"userId": paused.id}, "catalog.view", True),
        ({"userId": blocked.id}, SIGNED_IN, False),
        ({"userId": operator.id, **here}, BOOK, False),
        ({"userId": operator.id}, SIGNED_IN, True),
        ({"userId": uuid4()}, SIGNED_IN, False),
    ]
    body = {"checks": [{**ids, "permission": permission} for ids, permission, _right in table]}
    api.get("companies")

    with django_assert_num_queries(2):  # The other finds the key.
        assert ok(api.post("access/checks", body))["results"] == [right for *_, right in table]


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"permission": BOOK}, "userId or userExternalId"),
        ({"userId": "1002", "permission": BOOK}, "Invalid UUID"),
        ({"userExternalId": "a\0", "permission": BOOK}, "printable"),
        ({"userExternalId": "1", "permission": "listings.pubish"}, "listings.pubish"),
        ({"userExternalId": "1", "permission": BOOK, "officeId": "1"}, "officeId"),
        ([], "object"),
    ],
)
def test_a_bad_check_is_named_by_its_place(source, check, cause):
    good = {"userExternalId": "1", "permission": BOOK}
    errors = source.post("access/checks", {"checks": [good, check]}).json()["errors"]
    assert cause in errors["checks.1"][0]


def test_ten_thousand_checks_fit_and_more_are_refused(source):
    check = {"userId": uuid4(), "companyId": uuid4(), "permission": "identity.managers.manage"}
    assert (
        ok(source.post("access/checks", {"checks": [check] * 10_000}))["results"]
        == [False] * 10_000
    )
    assert source.post("access/checks", {"checks": [check] * 10_001}).status_code == 400


def test_a_person_reads_their_own_rights(named, agent, source):
    [own] = ok(Api(agent).get("me/access"))["agencies"]
    assert (own["companyExternalId"], own["roles"], BOOK in own["permissions"]) == (
        "дом/7",
        ["agent"],
        True,
    )
    assert ok(source.get(f"users/{agent.id}/access"))["agencies"] == [own]


def test_a_put_makes_a_user_and_then_changes_them(source, operator):
    put = partial(source.call, "PUT", "users/by-external-id/crm/17")
    assert "phone" in put({"fullName": "Зоя"}).json()["errors"]
    made = ok(put({"phone": PHONE, "fullName": "Зоя"}), 201)
    assert ok(put({"phone": PHONE, "fullName": "Зоя"})) == made
    changed = ok(put({"fullName": "Зоя В."}))
    assert [changed[name] for name in ("id", "externalId", "phone", "fullName")] == [
        *(made["id"], "crm/17", PHONE, "Зоя В.")
    ]
    assert source.call("PUT", "users/by-external-id/%00", {}).status_code == 400

    erase.erase_user(actor=operator, user_id=User.objects.get(phone=PHONE).id)

    for body in ({}, {"phone": PHONE}):
        assert refused(put(body)) == (409, "IDENTITY_USER_ERASED")


def test_two_puts_at_once_make_one_user(operator):
    put = partial(Api(operator).call, "PUT", "users/by-external-id/17", {"phone": PHONE})
    assert sorted(each.status_code for each in queued_on(operator, put, put)) == [200, 201]


def test_only_an_external_id_may_be_repeated(source, named, agency, agent):
    ok(source.patch(f"users/{agency.head.id}", {"externalId": "1001"}))
    found = ok(source.get("users?externalId=1001&externalId=1002&externalId=9&limit=1"))
    found = found["results"] + ok(source.get(found["next"].partition("/api/v1/")[2]))["results"]
    assert sorted(each["externalId"] for each in found) == ["1001", "1002"]
    assert len(ok(source.get("companies?externalId=дом/7&externalId=9"))["results"]) == 1
    answer = source.get(f"companies/{agency.id}/agents?status=Active&status=Left")
    assert answer.json()["errors"] == {"status": ["Give this parameter only once."]}


def test_the_topics_and_their_snapshots_have_the_ids(source, agency, agent):
    ok(source.patch(f"users/{agent.id}", {"externalId": "1002"}))
    ok(source.patch(f"companies/{agency.id}", {"externalId": "7"}))

    for contract, key, route, right in [
        (UserChanged, agent.id, "users", "1002"),
        (CompanyChanged, agency.id, "companies", "7"),
    ]:
        *_, before, last = emitted(contract.topic, key=key)
        assert (before["ExternalId"], last["ExternalId"]) == (None, right)
        assert last["Version"] == before["Version"] + 1
        assert last in ok(source.get(f"{route}/snapshot"))["results"]


def test_the_journal_never_has_an_id_and_an_erasure_takes_it_from_every_kept_event(
    source, operator, pipeline
):
    webhooks.add(
        actor=operator, company_id=None, url="http://127.0.0.1:1/", wanted=[UserChanged.topic]
    )
    user_id = ok(source.call("PUT", "users/by-external-id/ivanov", {"phone": PHONE}), 201)["id"]
    pipeline.drain()
    event = Message.objects.get(topic=UserChanged.topic, key=user_id)
    about = {"consumer": "crm", "topic": event.topic, "message_id": event.message_id, "key": b""}
    DeadLetter.objects.create(**about, value=event.payload.encode(), headers={}, failed_at=db.now())

    def kept():
        texts = [event.payload for event in Message.objects.filter(key=user_id)]
        return [
            "ivanov" in each
            for each in (
                "".join(texts),
                Delivery.objects.get().body,
                bytes(DeadLetter.objects.get().value).decode(),
            )
        ]

    journal = "".join(file.read_text() for file in settings.PIN_JOURNAL_DIR.iterdir())
    assert (kept(), user_id in journal, "ivanov" in journal) == ([True] * 3, True, False)

    erase.erase_user(actor=operator, user_id=User.objects.get(id=user_id).id)

    assert kept() == [False] * 3
    Delivery.objects.all().delete()
    queue([Envelope(event.topic, uuid4(), user_id.encode(), event.payload.encode(), event.headers)])
    assert kept() == [False] * 3
    assert json.loads(Delivery.objects.get().body)["data"]["UserId"] == user_id
    assert emitted(UserChanged.topic, key=user_id)[-1]["ExternalId"] is None


@pytest.mark.parametrize(("seconds", "status"), [(50, 201), (120, 400)])
def test_a_start_by_a_clock_that_is_a_little_ahead_is_now(source, agency, seconds, status):
    user, since = make.UserFactory(), db.now() + timedelta(seconds=seconds)
    ok(
        source.call("PUT", f"companies/{agency.id}/agents/{user.id}", {"since": since.isoformat()}),
        status,
    )
    assert user.memberships.filter(joined_at__lte=db.now()).count() == (status == 201)
