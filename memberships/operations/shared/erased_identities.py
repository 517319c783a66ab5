"""Keyed hashes of the OIDC subjects and external ids that were unlinked or erased.

Only the hash is kept. It stops an old token from the issuer, or a source key that posts an erased
person again, from creating a new account.
"""

import secrets
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils.crypto import salted_hmac

from memberships.lib import encryption
from memberships.models import ErasedIdentity, IdentityKey, OidcLink, User

_EXTERNAL_IDS = "externalId"
"""The issuer name under which the platform's external ids are hashed."""


def end_links(links: QuerySet[OidcLink], at: datetime) -> bool:
    """Delete these OIDC links, keeping a hash of each. Return whether there were any."""
    for link in (found := list(links)):
        _remember(link.issuer, link.subject, at)
        link.delete()
    return bool(found)


def ended_at(subject: str) -> datetime | None:
    """Return when this `sub` was last unlinked, or when the user with that id was erased."""
    ended = ErasedIdentity.objects.filter(digest__in=_digests(settings.PIN_OIDC_ISSUER, [subject]))
    moments: list[datetime | None] = list(ended.values_list("erased_at", flat=True))
    with suppress(ValueError):
        moments += User.objects.filter(id=UUID(subject)).values_list("erased_at", flat=True)
    return max(filter(None, moments), default=None)


def end_external_id(user: User, at: datetime) -> None:
    """Store a hash of the user's external id and clear the id, without saving the user."""
    if user.external_id:
        _remember(_EXTERNAL_IDS, user.external_id, at)
        user.external_id = None


def among_external_ids(external_ids: Collection[str | None]) -> set[str]:
    """Return those of the external ids whose users have been erased."""
    by_digest = _digests(_EXTERNAL_IDS, list(filter(None, external_ids)))
    erased = ErasedIdentity.objects.filter(digest__in=by_digest)
    return {by_digest[digest] for digest in erased.values_list("digest", flat=True)}


def _remember(issuer: str, name: str, at: datetime) -> None:
    key = IdentityKey.objects.filter(issuer=issuer).first() or IdentityKey.objects.create(
        issuer=issuer, sealed_secret=encryption.encrypt(secrets.token_hex())
    )
    digest = _digest(encryption.decrypt(key.sealed_secret), name)
    ErasedIdentity.objects.update_or_create({"erased_at": at}, digest=digest)


def _digests(issuer: str, names: Collection[str]) -> dict[str, str]:
    """Return a map from hash to name, with each name hashed under each of the issuer's keys."""
    keys = IdentityKey.objects.filter(issuer=issuer).values_list("sealed_secret", flat=True)
    return {_digest(key, name): name for key in map(encryption.decrypt, keys) for name in names}


def _digest(key: str | None, name: str) -> str:
    return salted_hmac("erased identity", name, key, algorithm="sha256").hexdigest()
