import pytest
from django.db.models.functions import Now
from django.test import Client

from memberships.auth import passwords
from memberships.auth.credentials import issue_credential
from memberships.backoffice.base.components import url
from memberships.errors import ValidationFailed
from memberships.models import Job, User
from tests.support.api import Api, ok
from tests.support.factories import PASSWORD, hire
from tests.support.forms import Tab
from tests.support.jobs import retries_fall_due, run_next
from tests.support.sign_in import signed_in

BAD = [
    ("1", "2", "didn’t match"),
    ("a new secret", "another secret", "didn’t match"),
    ("1", "1", "too short"),
    ("password123", "password123", "too common"),
]


def has_the_old_one(user):
    return User.objects.get(id=user.id).check_password(PASSWORD)


@pytest.mark.parametrize(("first", "second", "cause"), BAD)
def test_a_password_is_checked_when_it_is_set_or_changed(office, head, first, second, cause):
    typed, owner = {"new_password1": first, "new_password2": second}, Client()

    assert cause in owner.post(owner.get(passwords.link_path(head)).url, typed).text
    assert cause in Tab(office, url("password_change")).press(old_password=PASSWORD, **typed)
    assert has_the_old_one(head)


def test_a_change_needs_the_old_password(office, head):
    typed = dict.fromkeys(["new_password1", "new_password2"], "a new secret")
    assert "incorrectly" in Tab(office, url("password_change")).press(old_password="x", **typed)
    assert has_the_old_one(head)


def test_the_operation_refuses_a_weak_one_too(head):
    with pytest.raises(ValidationFailed, match="too short"):
        passwords.set_password(actor=head, password="1")


def forget(phone):
    return Client().post(url("forgot_password"), {"phone": phone}, follow=True)


def run_the_timer():
    while run_next("PasswordLink"):
        pass


def test_a_forgotten_password_link_goes_to_managers_alone(head, agent, operator, sms):
    for phone in (head.phone, agent.phone, operator.phone, "+79991234567"):
        assert "the link is on its way" in forget(phone).text
    assert sms.requests == []

    run_the_timer()

    assert [path for path, _, _ in sms.requests] == [f"/{head.phone[1:]}"]
    assert "/admin/set-password/" in sms.to(head.phone)[0]
    assert not Job.objects.exists()


def test_a_dead_gateway_does_not_show_in_the_answer_and_the_link_goes_later(head, sms):
    sms.answer = lambda path, body: (500, {})
    assert "the link is on its way" in forget(head.phone).text
    run_the_timer()

    sms.answer = lambda path, body: (200, {})
    retries_fall_due()
    run_the_timer()

    assert len(sms.to(head.phone)) == 1


def test_wrong_old_passwords_are_counted_as_at_sign_in(head):
    tab = Tab(signed_in(head), url("password_change"))
    new = {"new_password1": "a new secret", "new_password2": "a new secret"}

    said = [tab.press(old_password=f"wrong {number}", **new) for number in range(5)]

    assert ["entered incorrectly" in text for text in said] == [True] * 4 + [False]
    assert "Too many wrong passwords" in tab.press(old_password=PASSWORD, **new)
    signing_in = Api().post("auth/token", {"phone": head.phone, "password": PASSWORD})
    assert signing_in.status_code == 429


@pytest.mark.parametrize("password", [" " * 10, "\xa0" * 10, "a" + " " * 8 + "b"])
def test_spaces_do_not_make_a_password(head, password):
    typed = {"new_password1": password, "new_password2": password}
    tab = Tab(signed_in(head), url("password_change"))
    assert "not counting spaces" in tab.press(old_password=PASSWORD, **typed)


@pytest.mark.parametrize(("by", "links"), [("a head", 1), ("a source key", 0)])
def test_an_appointment_through_the_api_offers_a_password_too(agency, head, sms, by, links):
    agent, key = hire(agency, password=None), issue_credential(name="source", is_source=True)
    api = Api(head) if by == "a head" else Api(token=key)

    ok(api.call("PUT", f"companies/{agency.id}/managers/{agent.id}", {"role": "agency_admin"}))
    Job.objects.update(run_at=Now())
    run_next("PasswordLink")

    assert ["/set-password/" in text for text in sms.to(agent.phone)] == [True] * links
