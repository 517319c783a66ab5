"""The database records which `SECRET_KEY` sealed its secrets, and follows a change of it."""

from dataclasses import dataclass

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from consumers.webhooks import operations as webhooks
from consumers.webhooks.models import Endpoint
from memberships import audit, sealing
from memberships.auth import second_factor
from memberships.models import IdentityKey, SecondFactor
from memberships.operations.accounts import sign_everyone_out
from memberships.operations.atomic import operation
from outbox import db
from outbox.models import Life


class WrongKeyError(ImproperlyConfigured):
    def __init__(self) -> None:
        super().__init__(
            "SECRET_KEY is not the one that this database's secrets are sealed with. Put that one "
            "back, or in SECRET_KEY_FALLBACKS. If it is lost for good, run `replace_lost_key`."
        )


@dataclass(frozen=True)
class Losses:
    second_factors: int
    webhooks: list[Endpoint]


@operation()
def adopt(*, old_is_lost: bool = False) -> Losses:
    """Seal everything with `SECRET_KEY` and, if it has changed, sign everyone out.

    With `old_is_lost`, what cannot be read is reset or switched off, and its owners are told.
    """
    db.lock("secret_key")
    recorded, fallbacks = Life.objects.get().secret_key, settings.SECRET_KEY_FALLBACKS
    if recorded == sealing.fingerprint():
        return Losses(0, [])
    factors = sealing.reseal(SecondFactor.objects.all(), "sealed_secret")
    endpoints = webhooks.reseal()
    lost = sealing.reseal(IdentityKey.objects.all(), "sealed_secret")
    if recorded:
        has_old_key = recorded in map(sealing.fingerprint, fallbacks)
    else:  # At the first start, only the secrets themselves can tell.
        has_old_key = not (factors or endpoints)
    if not (has_old_key or old_is_lost):
        raise WrongKeyError
    IdentityKey.objects.filter(id__in=lost).delete()
    for user_id in factors:
        second_factor.reset(actor=None, user_id=user_id)
    unusable = list(Endpoint.objects.filter(id__in=endpoints))
    for endpoint in unusable:
        webhooks.switch_off(endpoint, "WebhookSecretLost")
    if recorded or fallbacks or old_is_lost:
        sign_everyone_out()
        audit.write(audit.entry(audit.Action.SECRET_KEY_CHANGED, at=db.now(), actor_id=None))
    Life.objects.update(secret_key=sealing.fingerprint())
    return Losses(len(factors), unusable)
