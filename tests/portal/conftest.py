from datetime import timedelta

from django.db.models import F
from django.test import Client

from memberships.models import ConfirmationCode, SignInCode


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
