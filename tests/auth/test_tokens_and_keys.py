import time
from datetime import timedelta
from types import SimpleNamespace
from uuid import uuid4

import jwt
import pytest
from django.core.management import call_command
from django.db.models import F
from django.test import Client

from memberships.auth import agency_keys, credentials, signing, tokens
from memberships.backoffice.base.components import url
from memberships.contracts import CompanyChanged, UserChanged
from memberships.models import AgencyKey, FormOutcome, IdempotentResponse, SigningKey
from outbox import db
from tests.support.api import Api, ok, refused
from tests.support.factories import PASSWORD, office_manager, pause, resume
from tests.support.forms import Tab
from tests.support.jobs import run_due
from tests.support.pipeline import emitted, last_message_id
from tests.support.sign_in import signed_in
from tests.support.stack import ONE_PROCESS, asker


def verified(token):
    """As another service would, with nothing but the published keys."""
    keys = jwt.PyJWKSet.from_dict(Client().get("/.well-known/jwks.json").json())
    key = keys[jwt.get_unverified_header(token).get("kid")]
    return jwt.decode(token, key, ["RS256"], audience="pin", issuer="http://127.0.0.1")


def test_anyone_can_verify_an_access_token_and_nobody_a_refresh_token(agent):
    pair = tokens.issue(agent)
    assert verified(pair["access"])["sub"] == str(agent.id)
    with pytest.raises(KeyError):
        verified(pair["refresh"])
    assert Api(token=pair["refresh"]).get("me").status_code == 401
    assert "PRIVATE" not in str(list(SigningKey.objects.values()))


def minutes_pass(minutes):
    earlier = timedelta(minutes=minutes)
    SigningKey.objects.update(
        signs_from=F("signs_from") - earlier, retired_at=F("retired_at") - earlier
    )


def kid_of(api):
    return jwt.get_unverified_header(api.token)["kid"]


def test_a_new_key_is_published_before_it_signs_and_the_old_goes_with_its_tokens(agent):
    signing.withdraw()  # Keys outlast a test.
    old = Api(agent)
    for _twice in range(2):
        call_command("rotate_signing_key")
    cached = [key["kid"] for key in signing.key_set()["keys"]]
    minutes_pass(14)
    assert kid_of(Api(agent)) == kid_of(old)
    minutes_pass(2)
    new = Api(agent)

    assert cached == [kid_of(new), kid_of(old)]
    assert [verified(api.token)["sub"] for api in (old, new)] == [str(agent.id)] * 2
    assert [ok(api.get("me"))["id"] for api in (old, new)] == [str(agent.id)] * 2
    minutes_pass(61)
    assert len(signing.key_set()["keys"]) == 1


def test_a_withdrawn_key_stops_at_once(processes, agency, agent):
    old, web = Api(agent), processes.serve(*ONE_PROCESS)
    check = asker(web, agency, agent, old.token)
    assert old.get("me").status_code == 200
    assert check().status == 204

    call_command("rotate_signing_key", "--withdraw")

    assert old.get("me").status_code == 401
    assert check().status == 401
    assert [key["kid"] for key in signing.key_set()["keys"]] == [kid_of(Api(agent))]
    assert asker(web, agency, agent)().status == 204


def test_a_running_process_stops_trusting_an_old_key(agent, monkeypatch):
    api, later = Api(agent), time.monotonic() + signing.REMEMBERED_SECONDS + 1
    ok(api.get("me"))
    call_command("rotate_signing_key")
    minutes_pass(80)

    monkeypatch.setattr(signing, "time", SimpleNamespace(monotonic=lambda: later))

    assert api.get("me").status_code == 401


@pytest.mark.parametrize(
    ("claim", "seconds", "status"), [("iat", 30, 200), ("exp", -30, 200), ("exp", -90, 401)]
)
def test_a_minute_of_leeway(agent, claim, seconds, status):
    claims = verified(Api(agent).token) | {claim: int(db.now().timestamp()) + seconds}
    assert Api(token=signing.sign(claims)).get("me").status_code == status


def test_a_platform_key_keeps_its_own_ids_and_cannot_become_a_person(agency):
    api, user, company = (
        Api(token=credentials.issue_credential(name="hub", can_write=True)),
        str(uuid4()),
        str(uuid4()),
    )
    person = {"id": user, "phone": "+79991234567", "fullName": "x", "type": "Agent"}

    assert refused(api.post("users", person | {"password": PASSWORD}))[0] == 403
    assert ok(api.post("users", person), 201)["id"] == user
    assert list(api.post("users", person).json()["errors"]) == ["id"]
    assert [each["id"] for each in api.results("users", phone="8 999 123-45-67")] == [user]
    ok(
        api.post("companies", {"id": company, "name": "A", "type": "Agency", "headUserId": user}),
        201,
    )
    ok(api.patch(f"companies/{company}", {"name": "B"}))
    ok(api.post(f"companies/{company}/suspend"))
    manager = {"phone": "+79991234568", "role": "agency_head"}
    assert refused(api.post(f"companies/{agency.id}/agent-invitations", manager))[0] == 403

    told = [
        (e["Name"], e["Status"], e["Version"]) for e in emitted(CompanyChanged.topic, key=company)
    ]
    assert told == [("A", "Active", 1), ("B", "Active", 2), ("B", "Suspended", 3)]
    assert (
        api.results(f"companies/{company}/audit-log")[0]["text"] == "API: hub suspended the agency."
    )
    credentials.revoke_credential(name="hub")
    assert api.get("companies").status_code == 401


def test_a_changed_profile_is_told_without_the_profile(agent):
    before = last_message_id()
    ok(Api(agent).patch("me", {"fullName": "Новое Имя"}))
    [event] = emitted(UserChanged.topic, before)
    told = {"UserId", "ExternalId", "Type", "Status", "CompanyId", "Erased", "Version"}
    assert set(event) == told


def test_a_secret_is_given_once_and_stored_nowhere(agency, head, agent):
    route, once = f"companies/{agency.id}/keys", {"Idempotency_Key": "1"}
    first, again = (ok(Api(head).post(route, {"name": "1C"}, **once), 201) for _ in range(2))
    tab = Tab(signed_in(head), url("new_key", agency.id))

    assert again == {"id": first["id"], "secret": ""}
    assert "pin_key_" in tab.press(name="Сайт")
    stored = [
        list(model.objects.values()) for model in (AgencyKey, FormOutcome, IdempotentResponse)
    ]
    assert "pin_key_" not in str(stored)
    ok(Api(token=first["secret"]).get(f"companies/{agency.id}/agents"))
    assert [bool(key["lastUsedAt"]) for key in Api(head).results(route)] == [True, False]


def test_a_key_stops_with_its_maker_and_the_other_heads_are_told(
    agency, head, agent, pipeline, sms
):
    maker = office_manager(agency, "agency_head")
    api = Api(
        token=agency_keys.issue(actor=maker, company_id=agency.id, name="x", can_write=True)[1]
    )
    terminate = f"companies/{agency.id}/agents/{agent.id}/terminate"

    pause(agency, maker)
    assert api.post(terminate).status_code == 401
    run_due()
    run_due()
    pipeline.deliver()

    assert len(sms.to(head.phone)) == 1
    resume(agency, maker)
    assert ok(api.post(terminate))["status"] == "Left"


def test_only_the_listed_origins_may_call_from_a_browser(settings):
    settings.CORS_ALLOWED_ORIGINS = ["https://app.example.com"]

    def allowed(path, origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return Client().options(path, headers=headers).get("Access-Control-Allow-Headers", "")

    assert "idempotency-key" in allowed("/api/v1/me", "https://app.example.com")
    assert not allowed("/api/v1/me", "https://other.example.com")
    assert not allowed("/admin/", "https://app.example.com")
