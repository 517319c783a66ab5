"""Whatever admits its bearer is dead, and a credential that has changed since is void."""

import re

import pytest
from axes.models import AccessAttempt
from django.core.management import call_command
from django.test import Client

from consumers.webhooks import operations as webhooks
from consumers.webhooks.models import Endpoint
from memberships.auth import agency_keys, credentials, passwords, second_factor, signing, tokens
from memberships.errors import ValidationFailed
from memberships.models import JoinLink, OidcLink, User
from memberships.operations import accounts, join_links
from memberships.operations.shared import oidc_links
from memberships.restore.confirmation import confirm_restore
from tests.support import factories as make
from tests.support.api import Api, ok, refused
from tests.support.forms import Tab
from tests.support.jobs import run_due
from tests.support.restore import anew
from tests.support.second_factor import enrolled, sign_in
from tests.support.sign_in import code_for
from tests.support.ways_in import by_head
from tests.support.webhooks import heard, hook, send_all

NEW_NUMBER, NEW_PASSWORD = "+79970000009", "another long password"


def published_keys():
    return {key["kid"] for key in signing.key_set()["keys"]}


def test_a_withdrawn_signing_key_is_not_published_again(backup, head):
    token = tokens.issue(head)["access"]
    withdrawn = published_keys()
    backup.take()
    call_command("rotate_signing_key", "--withdraw")

    backup.restore()

    ok(Api(anew(head)).get("me"))
    assert published_keys() & withdrawn == set()
    assert Api(token=token).get("me").status_code == 401


def test_an_old_number_opens_nothing_until_an_operator_sets_one(
    backup, agency, agent, operator, sms, capsys
):
    old = agent.phone
    backup.take()
    accounts.change_phone(actor=operator, user_id=agent.id, phone=NEW_NUMBER)

    backup.restore()

    assert f"The account {agent.id} has lost its Phone." in capsys.readouterr().out
    assert sign_in(agent).status_code == 401
    ok(Api().post("auth/code", {"phone": old}), 202)
    stranger = ok(Api().post("auth/code/confirm", {"phone": old, "code": code_for(sms, old)}))
    assert ok(Api(token=stranger["access"]).get("me"))["id"] != str(agent.id)
    with pytest.raises(ValidationFailed, match="Contact support"):
        make.UserFactory(phone=NEW_NUMBER)

    accounts.change_phone(actor=anew(operator), user_id=agent.id, phone=NEW_NUMBER)
    ok(sign_in(anew(agent)))
    assert agent.cards.get().phone == NEW_NUMBER


def test_only_the_password_that_has_changed_is_removed(backup, head, agent):
    backup.take()
    passwords.set_password(actor=head, password=NEW_PASSWORD)

    backup.restore()

    assert [sign_in(user).status_code for user in (head, agent)] == [401, 200]


@pytest.mark.parametrize("change", ["enrolled", "replaced"])
def test_a_changed_second_factor_needs_an_operators_reset(backup, head, operator, change):
    old_code = enrolled(head)[0] if change == "replaced" else str
    backup.take()
    second_factor.reset(actor=operator, user_id=head.id)
    enrolled(anew(head))

    backup.restore()

    answer = sign_in(head, **{"otp": old_code()} if old_code() else {})
    assert "Ask the platform's support" in answer.json()["detail"]
    second_factor.reset(actor=anew(operator), user_id=head.id)
    ok(sign_in(head))


def test_a_spent_recovery_code_stays_spent(backup, head):
    code, recovery = enrolled(head)
    backup.take()
    ok(sign_in(head, otp=recovery[0]))

    backup.restore()

    assert refused(sign_in(head, otp=recovery[0]))[0] == 401
    ok(sign_in(head, otp=code()))


def test_a_replaced_link_to_the_issuer_is_removed(backup, settings, head, agent):
    settings.PIN_OIDC_ISSUER = "https://id.example.com"
    oidc_links.set_link(user_id=head.id, subject="kept")
    oidc_links.set_link(user_id=agent.id, subject="old")
    backup.take()
    oidc_links.set_link(user_id=agent.id, subject="new")

    backup.restore()

    assert oidc_links.linked("kept") == head
    assert oidc_links.linked("old") is None
    assert OidcLink.objects.filter(user=agent, subject="new").count() == 0


def test_a_command_mends_an_operators_own_account(backup, operator, capsys):
    backup.take()
    accounts.change_phone(actor=operator, user_id=operator.id, phone=NEW_NUMBER)
    enrolled(passwords.set_password(actor=anew(operator), password=NEW_PASSWORD))
    backup.restore()

    call_command("reset_account", str(operator.id), "--phone", NEW_NUMBER)

    [link] = re.findall(r"http://127.0.0.1(/\S+)", capsys.readouterr().out)
    Tab(Client(), link).press(new_password1=make.PASSWORD, new_password2=make.PASSWORD)
    ok(sign_in(User.objects.get(phone=NEW_NUMBER)))


def test_revoked_keys_links_and_webhooks_stay_so_after_the_confirmation(
    backup, pipeline, agency, head, program
):
    ids = by_head(agency)
    key, secret = agency_keys.issue(**ids, name="1C", can_write=True)
    platforms, link = credentials.issue_credential(name="crm"), make.join_link(agency)
    deleted, renewed, kept = (hook(agency, program, f"/{n}")[0] for n in range(3))
    backup.take()
    agency_keys.revoke(**ids, key_id=key.pk)
    credentials.revoke_credential(name="crm")
    join_links.revoke_link(**ids, link_id=link.id)
    webhooks.delete(**ids, endpoint_id=deleted.id)
    webhooks.renew_secret(**ids, endpoint_id=renewed.id)

    backup.restore()
    confirm_restore(actor=anew(head), company_id=agency.id)
    run_due(), make.hire(agency), send_all(pipeline)

    assert Api(token=secret).get(f"companies/{agency.id}/agents").status_code == 401
    assert Api(token=platforms).get("events").status_code == 401
    assert credentials.stopped_credentials().count() == 0
    assert JoinLink.objects.count() == 0
    assert set(Endpoint.objects.all()) == {renewed, kept}
    assert [len(heard(program, f"/{n}")) for n in range(3)] == [0, 0, 1]


def test_lifting_the_lockout_of_an_account_with_no_number_lifts_no_other(head, agent, operator):
    sign_in(head, password="wrong")
    User.objects.filter(id=agent.id).update(phone="")

    accounts.lift_lockout(actor=operator, user_id=agent.id)

    assert AccessAttempt.objects.get().username == head.phone
