"""Of a link that has ended, only what stops an earlier token from making a new account is kept."""

import secrets
from contextlib import suppress
from datetime import datetime
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils.crypto import salted_hmac

from memberships import sealing
from memberships.models import ErasedIdentity, IdentityKey, OidcLink, User


def end_links(links: QuerySet[OidcLink], at: datetime) -> bool:
    """Returns whether there were any."""
    for link in (found := list(links)):
        key = IdentityKey.objects.filter(issuer=link.issuer).first() or IdentityKey.objects.create(
            issuer=link.issuer, sealed_secret=sealing.seal(secrets.token_hex())
        )
        ErasedIdentity.objects.update_or_create(
            {"erased_at": at}, digest=_digest(key, link.subject)
        )
        link.delete()
    return bool(found)


def ended_at(subject: str) -> datetime | None:
    """When this `sub` last lost its link, or the user whose id it is was erased."""
    keys = IdentityKey.objects.filter(issuer=settings.PIN_OIDC_ISSUER)
    ended = ErasedIdentity.objects.filter(digest__in=[_digest(key, subject) for key in keys])
    moments: list[datetime | None] = list(ended.values_list("erased_at", flat=True))
    with suppress(ValueError):
        moments += User.objects.filter(id=UUID(subject)).values_list("erased_at", flat=True)
    return max(filter(None, moments), default=None)


def _digest(key: IdentityKey, subject: str) -> str:
    secret = sealing.unseal(key.sealed_secret)
    return salted_hmac("erased identity", subject, secret, algorithm="sha256").hexdigest()
