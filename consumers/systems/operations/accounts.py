"""The operations on accounts. Each needs the right to terminate the accounts' people."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _

from consumers.systems import queries, steps, upkeep
from consumers.systems.models import Account, Need
from consumers.systems.vocabulary import Finding
from memberships import queries as identity
from memberships.access import MANAGE_OFFICE, Actor, Rights
from memberships.audit import Action
from memberships.errors import NotFound, ValidationFailed
from memberships.operations.shared.atomic import operation
from outbox import db


@operation()
def add_account(
    *,
    actor: Actor,
    company_id: UUID,
    system_id: UUID,
    login: str,
    card_id: UUID | None = None,
    ignored: bool = False,
) -> Account:
    """Add an account by hand, and return it.

    If the system already has this login and it is nobody's, that account is linked instead. If it
    is this person's own and is closed, it becomes active again, or is read again in a connected
    system.
    """
    rights = steps.authorise(actor, company_id, MANAGE_OFFICE)
    if (system := queries.systems(rights).filter(id=system_id).first()) is None:
        raise ValidationFailed.on("systemId", _("There is no such system."))
    key = Account.key_of(system.id, login)
    account = (
        system.accounts.filter(Q(key=key) | Q(login__iexact=login)).order_by("-closed_at").first()
    )
    if system.is_connected and not (account or card_id):
        raise ValidationFailed.on("cardId", _("PIN lists this system itself. Say whose this is."))
    if account and not _may_be_taken(rights, account, card_id):
        raise _is_listed()
    account = account or Account(system=system, company_id=company_id, key=key)
    if account.remote_id:
        account.is_unsure = True
    else:
        account.login = login
        account.reopen()
        account.is_watched = account.card_id is not None
    _assign(rights, account, card_id, ignored=ignored)
    account.is_decided = bool(card_id or ignored)
    _finish(actor, company_id, Action.ACCOUNT_ADDED, [account], matches=not account.is_decided)
    return account


def _may_be_taken(rights: Rights, account: Account, card_id: UUID | None) -> bool:
    if account.card_id is None:
        return card_id is not None and rights.office_ids is None
    steps.check_reach(rights, [card_id])
    is_theirs = identity.People(rights.company_id).latest.get(account.card_id) == card_id
    return bool(account.closed_at) and (is_theirs or rights.office_ids is None)


@operation()
def change_account(*, actor: Actor, company_id: UUID, account_id: UUID, **values: Any) -> Account:
    """Change an account's `login`, `card_id`, `ignored` or `kept`.

    An ignored account is linked to no card. PIN never closes a kept account by itself.
    """
    rights, [account] = _lock(actor, company_id, [account_id])
    if values.get("kept", account.is_kept) != account.is_kept:
        steps.require_head(rights, actor)
        account.is_kept = not account.is_kept
        action = Action.ACCOUNT_KEPT if account.is_kept else Action.ACCOUNT_NOT_KEPT
        _finish(actor, company_id, action, [account])
    if (login := values.get("login", account.login)) != account.login:
        if account.remote_id:
            raise ValidationFailed.on("login", _("PIN reads this system's list itself."))
        account.login, account.key = login, Account.key_of(account.system_id, login)
        if account.system.accounts.filter(key=account.key).exclude(id=account.id).exists():
            raise _is_listed()
        if account.closed_at:  # No list has confirmed that the new login is closed.
            account.confirmed_at, account.closed_by = None, actor.id
        _finish(actor, company_id, Action.ACCOUNT_RENAMED, [account])
    ignored = values.get("ignored", account.is_ignored and not values.get("card_id"))
    card_id = values.get("card_id", None if ignored else account.card_id)
    is_vouched_for = account.is_renamed and "card_id" in values
    if (card_id, ignored) != (old := (account.card_id, account.is_ignored)) or is_vouched_for:
        _assign(rights, account, card_id, ignored=ignored)
        action = Action.ACCOUNT_LINKED if card_id else Action.ACCOUNT_UNLINKED
        if not card_id and ignored != old[1]:
            action = Action.ACCOUNT_IGNORED if ignored else Action.ACCOUNT_HEEDED
        account.is_decided = action != Action.ACCOUNT_HEEDED
        _finish(actor, company_id, action, [account], was_of=old[0], matches=not account.is_decided)
    return account


@operation()
def link_as_suggested(*, actor: Actor, company_id: UUID, account_ids: Collection[UUID]) -> int:
    """Link each account to its suggested card, skipping those with none, and return the count."""
    rights, found = _lock(actor, company_id, account_ids)
    suggested = [each for each in found if each.suggested_card_id]
    steps.check_reach(rights, {each.suggested_card_id for each in suggested})
    for account in suggested:
        account.link(account.suggested_card_id)
        account.is_decided = True
    return _finish(actor, company_id, Action.ACCOUNT_LINKED, suggested)


@operation()
def ignore_accounts(*, actor: Actor, company_id: UUID, account_ids: Collection[UUID]) -> int:
    """Ignore those of the accounts that are `Unknown`, and return how many there were."""
    _rights, found = _lock(actor, company_id, account_ids)
    for account in (unknown := [each for each in found if each.finding == Finding.UNKNOWN]):
        account.link(None)
        account.is_ignored = True
    return _finish(actor, company_id, Action.ACCOUNT_IGNORED, unknown)


@operation()
def close_accounts(*, actor: Actor, company_id: UUID, account_ids: Collection[UUID]) -> int:
    """Mark the active accounts as closed on the actor's word, and return how many there were.

    The system's next list or read either confirms that or reopens them.
    """
    (_rights, found), at = _lock(actor, company_id, account_ids), db.now()
    for account in (active := [a for a in found if not a.closed_at]):
        account.close(at, by_id=actor.id)
        account.is_unsure, account.refusal = bool(account.remote_id), ""
        account.is_watched = account.finding in (Finding.FORMER, Finding.CLOSED)
    return _finish(actor, company_id, Action.ACCOUNT_CLOSED, active)


@operation()
def reopen_accounts(*, actor: Actor, company_id: UUID, account_ids: Collection[UUID]) -> int:
    """Mark the accounts as active on the actor's word, and return how many were affected.

    An account in a connected system is read again instead. A manager's pending request to close an
    account is withdrawn.
    """
    _rights, found = _lock(actor, company_id, account_ids)
    for account in (closed := [each for each in found if each.closed_at and not each.is_erased]):
        if account.remote_id:
            account.is_unsure = True
        else:
            account.reopen()
    for account in (spared := [each for each in found if each.is_pressed]):
        account.is_pressed, account.asked_at = False, None
    return _finish(actor, company_id, Action.ACCOUNT_REOPENED, [*closed, *spared])


@operation()
def ask_to_close(*, actor: Actor, company_id: UUID, account_ids: Collection[UUID]) -> int:
    """Ask for the accounts to be closed, and return how many were newly asked for.

    PIN closes them where it may, and otherwise their systems' owners are asked to. An account that
    was linked only after its person left waits for this request.
    """
    _rights, found = _lock(actor, company_id, account_ids)
    for account in (due := [each for each in found if _is_unasked(each)]):
        account.is_watched, account.is_pressed = True, account.finding != Finding.FORMER
        account.refusal, account.tries = "", 0
    return _finish(actor, company_id, Action.ACCOUNT_ASKED, due)


def _is_unasked(account: Any) -> bool:
    if account.finding == Finding.FORMER:
        return not account.asked_at or bool(account.refusal)
    return account.system.closes and not (account.closed_at or account.is_pressed)


@operation()
def close_account(*, actor: Actor, company_id: UUID, account_id: UUID) -> None:
    """Ask PIN to close the account if it closes that system's, or else mark it as closed."""
    _rights, [account] = _lock(actor, company_id, [account_id])
    step = ask_to_close if account.remote_id and account.system.closes else close_accounts
    step(actor=actor, company_id=company_id, account_ids=[account_id])


@operation()
def waive_needs(
    *, actor: Actor, company_id: UUID, system_id: UUID, card_ids: Collection[UUID]
) -> int:
    """Record that these people need no account in the system, and return the count."""
    rights = steps.authorise(actor, company_id, MANAGE_OFFICE)
    found = list(queries.needs(rights).filter(system=system_id, card_id__in=card_ids))
    steps.check_reach(rights, {need.card_id for need in found})
    steps.log(
        Action.ACCOUNT_WAIVED, actor, *((need.system, {"cardId": need.card_id}) for need in found)
    )
    return Need.objects.filter(id__in=[need.id for need in found]).update(is_settled=True)


def lock_account(actor: Actor, company_id: UUID, account_id: UUID) -> None:
    _lock(actor, company_id, [account_id])


def _lock(actor: Actor, company_id: UUID, ids: Collection[UUID]) -> tuple[Rights, list[Any]]:
    rights = steps.authorise(actor, company_id, MANAGE_OFFICE)
    if len(found := list(queries.accounts(rights).filter(id__in=ids))) < len(set(ids)):
        raise NotFound
    steps.check_reach(rights, {account.card_id for account in found})
    return rights, found


def _assign(rights: Rights, account: Account, card_id: UUID | None, *, ignored: bool) -> None:
    if card_id and ignored:
        raise ValidationFailed.on("ignored", _("An account that is ignored is nobody's."))
    if card_id and not identity.counted_cards(rights).filter(id=card_id).exists():
        raise ValidationFailed.on("cardId", _("There is no such card."))
    steps.check_reach(rights, [card_id])
    if card_id != account.card_id or ignored:
        account.link(card_id)
        account.is_erased = False
    account.is_ignored, account.is_renamed = ignored, False


def _finish(
    actor: Actor,
    company_id: UUID,
    action: Action,
    changed: list[Account],
    *,
    was_of: UUID | None = None,
    matches: bool = False,
) -> int:
    steps.save(changed)
    about = [
        (each.system, {"accountId": each.id, "cardId": each.card_id or was_of}) for each in changed
    ]
    steps.log(action, actor, *about)
    (upkeep.look_over if matches else upkeep.follow_up)(company_id)
    if any(each.system.is_connected for each in changed):
        steps.wake(company_id)
    return len(changed)


def _is_listed() -> ValidationFailed:
    return ValidationFailed.on("login", _("This system has an account with this login already."))
