"""Signing in to the two sites and the API."""

from datetime import timedelta

from django.db.models import F
from django.test import Client

from memberships.models import ConfirmationCode, SignInCode
from tests.support.api import Api
from tests.support.factories import PASSWORD


def signed_in(user, **defaults):
    client = Client(**defaults)
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


def at_home(user, **defaults):
    """A client that is signed in to the portal."""
    client = Client(**defaults)
    session = client.session
    session.update({"me_id": str(user.id), "me_hash": user.get_session_auth_hash()})
    session.save()
    return client


def a_minute_passes():
    for codes in (SignInCode, ConfirmationCode):
        codes.objects.update(expires_at=F("expires_at") - timedelta(minutes=1))


def code_for(sms, phone):
    return sms.to(phone)[-1][:6]


PHONE, WRONG = "+79991234567", (401, "INVALID_CREDENTIALS")


def confirm(code, phone=PHONE):
    return Api().post("auth/code/confirm", {"phone": phone, "code": code})


def with_password(user, password=PASSWORD):
    return Api().post("auth/token", {"phone": user.phone, "password": password})
