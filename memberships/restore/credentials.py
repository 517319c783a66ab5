"""Voids each credential that has changed since the backup, as no event holds its new value."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from uuid import UUID

from django.db.models.functions import Now

from memberships import access, audit
from memberships.auth.credentials import revoke_credential
from memberships.contracts import CompanyChanged, CredentialChanged, UserChanged
from memberships.events import hashes_of, record
from memberships.models import (
    AgencyKey,
    Company,
    JoinLink,
    LostAccount,
    OidcLink,
    SecondFactor,
    ServiceCredential,
    User,
)
from memberships.operations import accounts
from memberships.operations.join_links import delete_link
from memberships.operations.shared.erased_identities import end_links
from memberships.restore.events import latest
from memberships.vocabulary import Credential
from outbox import db
from outbox.contract import Event

Voids = Mapping[str, Callable[[UUID], None]]
"""For each kind of credential, a function that voids it, given the id of what it belongs to."""


def void_changed(undone: Sequence[Event], others: Voids, at: datetime) -> dict[UUID, list[str]]:
    """Void the credentials that changed after the backup. Return the kinds that each user lost.

    `others` holds the functions that void the contexts' own kinds.
    """
    changes = {(e.kind, e.subject_id): e for e in latest(undone, CredentialChanged)}
    users = access.lock_users(*{id_ for kind, id_ in changes if kind in _OF_ACCOUNTS})
    voids, lost = {**_OF_THINGS, **others}, dict[UUID, list[str]]()
    for (kind, id_), told in changes.items():
        if kind in voids:
            voids[kind](id_)
        elif kind in _OF_ACCOUNTS and (user := users.get(id_)) and not user.erased_at:
            if kind == Credential.PHONE and told.phone_hash == hashes_of(user)[0]:
                continue  # They have changed it back.
            if kind == Credential.PHONE:  # No other account may be made with the new one.
                held = {"phone_hash": told.phone_hash, "is_blocked": False, "is_erased": False}
                LostAccount.objects.update_or_create(held, id=id_)
            _OF_ACCOUNTS[kind](user, at)
            user.save()
            entry = audit.entry(audit.Action.CREDENTIAL_VOID, at=at, actor_id=None, subject_id=id_)
            audit.write(entry)
            lost.setdefault(id_, []).append(kind)
    return lost


def remember_lost_accounts(undone: Sequence[Event], changes: Sequence[Event]) -> None:
    """Store a `LostAccount` for each account or agency that the events name and the backup lacks.

    `changes` is `undone` without its backfills, such as an earlier recovery's. An imported account
    has no such change, so it is known only from the event with its hashes. An erased account's
    phone is not kept, since that number is free.
    """
    known = {
        told.subject_id: told
        for told in latest(undone, CredentialChanged)
        if told.kind in (Credential.ACCOUNT, Credential.PHONE)
    }
    users = {state.user_id: state for state in latest(changes, UserChanged)}
    agencies = {state.company_id: state for state in latest(changes, CompanyChanged)}
    stored = {
        *User.objects.filter(db.among("id", users | known)).values_list("id", flat=True),
        *Company.objects.values_list("id", flat=True),
    }
    states: dict[UUID, UserChanged | CompanyChanged] = {**users, **agencies}
    rows = []
    for id_ in (states.keys() | known.keys()) - stored:
        is_erased, told = id_ in users and users[id_].erased, known.get(id_)
        rows.append(
            {
                "id": id_,
                "phone_hash": (told and not is_erased and told.phone_hash) or "",
                "external_id_hash": (told and told.external_id_hash) or "",
                "is_blocked": id_ in states and states[id_].status != "Active",
                "is_erased": is_erased,
            }
        )
    db.upsert(LostAccount, rows, key=["id"])


def _phone(user: User, at: datetime) -> None:
    """Remove the account's phone. It has none until an operator sets one."""
    accounts.give_up_number(user, at)
    action = audit.Action.PHONE_CHANGED
    audit.write(
        audit.entry(action, at=at, actor_id=None, subject_id=user.id, oldPhone=user.phone, phone="")
    )
    user.phone = ""
    accounts.save_profile(user)


def _password(user: User, at: datetime) -> None:
    user.set_unusable_password()


def _second_factor(user: User, at: datetime) -> None:
    """Give the user a second factor that no code matches, until an operator resets it."""
    void = {"sealed_secret": "", "recovery_digests": [], "last_step": 0, "tried_at": at}
    SecondFactor.objects.update_or_create(void, user=user)
    user.has_second_factor = True


def _recovery_codes(user: User, at: datetime) -> None:
    SecondFactor.objects.filter(user=user).update(recovery_digests=[])


def _issuer_link(user: User, at: datetime) -> None:
    end_links(OidcLink.objects.filter(user=user), at)


def _agency_key(key_id: UUID) -> None:
    AgencyKey.objects.filter(pk=key_id, revoked_at=None).update(revoked_at=Now())


def _platform_key(number: UUID) -> None:
    for key in ServiceCredential.objects.filter(id=number.int, revoked_at=None):
        revoke_credential(name=key.name)


def _join_link(link_id: UUID) -> None:
    for link in JoinLink.objects.filter(id=link_id):
        record(*delete_link(link, None, at := db.now()), at=at, backfill=True)


_OF_ACCOUNTS: dict[str, Callable[[User, datetime], None]] = {
    Credential.PHONE: _phone,
    Credential.PASSWORD: _password,
    Credential.SECOND_FACTOR: _second_factor,
    Credential.RECOVERY_CODES: _recovery_codes,
    Credential.ISSUER_LINK: _issuer_link,
}
_OF_THINGS: Voids = {
    Credential.AGENCY_KEY: _agency_key,
    Credential.PLATFORM_KEY: _platform_key,
    Credential.JOIN_LINK: _join_link,
}
