"""An authenticator app."""

import base64
import time
from functools import partial

from django_otp.oath import TOTP

from memberships.auth import second_factor
from tests.support.api import Api
from tests.support.factories import PASSWORD


def app_code(secret, steps_ahead=0):
    app = TOTP(base64.b32decode(secret))
    app.time = time.time() + 30 * steps_ahead
    return f"{app.token():06}"


def enrolled(user):
    """Returns a function that reads their app, since a code lasts a minute, and recovery codes."""
    secret = second_factor.new_secret()
    recovery = second_factor.enrol(actor=user, secret=secret, code=app_code(secret))[1]
    user.refresh_from_db()
    return partial(app_code, secret, 1), recovery


def sign_in(user, **more):
    return Api().post("auth/token", {"phone": user.phone, "password": PASSWORD, **more})
