"""An address that a person types gets no news until it is confirmed."""

import re

import pytest
from django.test import Client

from memberships.backoffice.base.components import url
from memberships.models import User
from tests.support.api import Api, ok
from tests.support.factories import dismiss, hire
from tests.support.forms import Tab
from tests.support.jobs import run_next
from tests.support.sign_in import signed_in


@pytest.fixture
def mail(settings, mailoutbox):
    settings.EMAIL_URL = "memorymail://"
    return mailoutbox


def link_for(user, address, mail):
    assert ok(Api(user).patch("me", {"email": address}))["emailConfirmed"] is False
    assert [run_next("EmailLink"), run_next("EmailLink")] == [1, 0]
    [message] = [mail.pop()]
    assert message.to == [address]
    assert user.full_name not in message.body
    return re.search(r"http://\S+", message.body)[0]


def news_after_a_dismissal(agency, pipeline, mail):
    dismiss(agency, hire(agency))
    pipeline.deliver()
    return {address for message in mail for address in message.to}


def test_news_goes_only_once_the_links_button_is_pressed(agency, head, pipeline, mail):
    link = link_for(head, "head@example.com", mail)
    assert "Confirm only if" in Client().get(link).text
    assert news_after_a_dismissal(agency, pipeline, mail) == set()
    assert "head@example.com is not confirmed" in signed_in(head).get(url("account")).text

    assert "The address is confirmed" in Client().post(link).text

    assert news_after_a_dismissal(agency, pipeline, mail) == {"head@example.com"}
    assert ok(Api(head).get("me"))["emailConfirmed"] is True


def test_a_link_confirms_only_the_address_that_it_went_to(head, mail):
    mistyped = link_for(head, "hed@example.com", mail)
    link_for(head, "head@example.com", mail)

    assert Client().post(mistyped).status_code == 404
    assert not User.objects.get(id=head.id).email_confirmed


def test_saving_again_sends_another_link_but_not_without_end(head, mail):
    link_for(head, "head@example.com", mail)
    Tab(signed_in(head), url("account")).press()
    assert run_next("EmailLink") == 1
    assert len(mail) == 1

    for _ in range(5):
        ok(Api(head).patch("me", {"email": "head@example.com"}))
        run_next("EmailLink")
    assert len(mail) == 4


def test_news_that_is_queued_does_not_follow_to_a_new_address(agency, head, pipeline, mail):
    User.objects.filter(id=head.id).update(email="stored@example.com")
    hire(agency)
    pipeline.drain()
    link_for(head, "stranger@example.com", mail)
    assert news_after_a_dismissal(agency, pipeline, mail) == set()
