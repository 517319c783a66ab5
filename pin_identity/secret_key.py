"""The database records which `SECRET_KEY` encrypted its secrets, and follows a change of it."""

from dataclasses import dataclass

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from consumers.systems.models import System
from consumers.webhooks import operations as webhooks
from consumers.webhooks.models import Endpoint
from memberships import audit
from memberships.auth import second_factor
from memberships.events import record
from memberships.lib import encryption
from memberships.models import IdentityKey, JoinLink, Proof, SecondFactor
from memberships.operations.accounts import sign_everyone_out
from memberships.operations.join_links import delete_link
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from outbox import db
from outbox.models import Installation


class WrongKeyError(ImproperlyConfigured):
    def __init__(self) -> None:
        super().__init__(
            "SECRET_KEY is not the one that this database's secrets are encrypted with. Put that "
            "one back, or in SECRET_KEY_FALLBACKS. If it is lost for good, run `replace_lost_key`."
        )


@dataclass(frozen=True)
class Losses:
    second_factors: int
    webhooks: list[Endpoint]
    links: int
    """How many proofs and join links were revoked."""


@operation()
def adopt(*, old_is_lost: bool = False) -> Losses:
    """Encrypt everything with `SECRET_KEY` and, if it has changed, sign everyone out.

    With `old_is_lost`, what cannot be read is reset or switched off, and its owners are told.
    """
    db.lock("secret_key")
    recorded, fallbacks = Installation.objects.get().secret_key, settings.SECRET_KEY_FALLBACKS
    if recorded == encryption.fingerprint():
        return Losses(0, [], 0)
    factors = encryption.reencrypt(SecondFactor.objects.all(), "sealed_secret")
    endpoints = webhooks.reencrypt()
    lost = encryption.reencrypt(IdentityKey.objects.all(), "sealed_secret")
    proofs = encryption.reencrypt(Proof.objects.all(), "sealed_token")
    links = encryption.reencrypt(JoinLink.objects.all(), "sealed_token")
    encryption.reencrypt(System.objects.all(), "sealed_secret")  # A lost one counts as rejected.
    if recorded:
        has_old_key = recorded in map(encryption.fingerprint, fallbacks)
    else:  # At the first start, only the secrets themselves can tell.
        has_old_key = not (factors or endpoints or proofs or links)
    if not (has_old_key or old_is_lost):
        raise WrongKeyError
    IdentityKey.objects.filter(id__in=lost).delete()
    Proof.objects.filter(id__in=proofs).delete()  # Whoever has the old key may have read them.
    for link in JoinLink.objects.filter(id__in=links).order_by("company"):
        lock_company(link.company_id)
        record(*delete_link(link, None, at := db.now()), at=at)
    for user_id in factors:
        second_factor.reset(actor=None, user_id=user_id)
    unusable = list(Endpoint.objects.filter(id__in=endpoints))
    for endpoint in unusable:
        webhooks.switch_off(endpoint, "WebhookSecretLost")
    if recorded or fallbacks or old_is_lost:
        sign_everyone_out()
        audit.write(audit.entry(audit.Action.SECRET_KEY_CHANGED, at=db.now(), actor_id=None))
    Installation.objects.update(secret_key=encryption.fingerprint())
    return Losses(len(factors), unusable, len(proofs) + len(links))
