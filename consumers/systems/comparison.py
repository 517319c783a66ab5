"""Comparing a system's list of users with the accounts that PIN has stored for it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from consumers.systems import queries
from consumers.systems.models import Account, System
from consumers.systems.vocabulary import Finding, User
from memberships.lib import names

_FEWEST_LOST, _MOST_ALIKE = 3, 5


@dataclass
class Comparison:
    """The result of a comparison. The accounts in `changed` have been modified but not saved."""

    changed: list[Account] = field(default_factory=list)
    active: int = 0
    closed: int = 0
    expected: int = 0
    """The number of accounts that were active, and that nobody had a reason to close."""
    lost: int = 0
    """How many of the `expected` accounts the list lacks or shows as switched off."""
    missing: int = 0
    """How many of all the active accounts the list lacks or shows as switched off."""
    has_known_login: bool = False

    @property
    def is_doubtful(self) -> bool:
        """Whether the list seems to be incomplete, or to come from another system."""
        is_partial = self.lost >= _FEWEST_LOST and self.lost * 2 > self.expected
        return is_partial or (self.missing >= _FEWEST_LOST and not self.has_known_login)


def compare(system: System, users: list[User], at: datetime) -> Comparison:
    """Compare a list of users with the system's stored accounts, without saving anything.

    `at` must be no later than the moment when the list was read. If two rows have the same login,
    the active one counts.
    """
    listed = {_key(system, user): user for user in sorted(users, key=lambda user: user.is_active)}
    stored = queries.with_findings(system.company_id).filter(system=system).select_related(None)
    known, found = {account.key: account for account in stored}, Comparison()
    new = {key: user for key, user in listed.items() if key not in known}
    vanished = [account for key, account in known.items() if key not in listed]
    for old_key, key in list(_renamed(vanished, new)):
        known[key] = known.pop(old_key)
    found.has_known_login = not known.keys().isdisjoint(listed)
    for key in listed.keys() - known.keys():
        known[key] = Account(system=system, company_id=system.company_id, key=key)
    for key, account in known.items():
        before = dict(vars(account))
        if user := listed.get(key):
            account.key = key
            account.describe(user)
        if user or (account.remote_id if system.is_connected else not account.is_placeholder):
            _take_state(account, user, found, at)
        if vars(account) != before:
            found.changed.append(account)
    return found


def _key(system: System, user: User) -> str:
    """Return the `Account.key` for a listed user.

    The key is made from a connected system's id if there is one, since that survives a change of
    login.
    """
    return Account.key_of(
        system.id, f"{system.url} {user.remote_id.encode().hex()}" if user.remote_id else user.login
    )


def _take_state(account: Account, user: User | None, found: Comparison, at: datetime) -> None:
    finding, is_active = getattr(account, "finding", None), bool(user and user.is_active)
    is_expected = finding not in (None, Finding.FORMER, Finding.CLOSED)
    found.expected += is_expected
    found.active += is_active
    if finding and not is_active:
        found.closed += not account.confirmed_at
        found.lost += is_expected
        found.missing += not account.closed_at
    if account.remote_id and finding == Finding.FORMER and (account.called_at or not user):
        account.is_unsure = True  # Paging can skip a row, and a closing may have a step left.
        return
    account.is_watched = account.is_watched and (is_active or not is_expected)
    account.see(is_active=is_active, at=at)


def _renamed(vanished: list[Account], new: Mapping[str, User]) -> Iterator[tuple[str, str]]:
    """Yield the old and the new key of each account that the list has under a new key.

    This keeps an account open when its holder changes their login, and recognises an account that
    was stored before its system was connected.
    """

    def marks(each: Account | User) -> list[object]:
        found = [each.login.lower(), each.email.lower(), each.phone, each.personnel_number]
        return [*filter(None, found), *([names.key(each.name)] if " " in each.name else [])]

    by_mark = defaultdict[object, list[str]](list)
    for key, user in sorted(new.items(), key=lambda pair: not pair[1].is_active):
        for mark in marks(user) if user.is_active or user.remote_id else ():
            by_mark[mark].append(key)
    taken = set()
    for account in (each for each in vanished if not each.remote_id):
        for key in (key for mark in marks(account) for key in by_mark[mark][:_MOST_ALIKE]):
            if key not in taken and _is_same(account, new[key]):
                taken.add(key)
                yield account.key, key
                break


def _is_same(account: Account, user: User) -> bool:
    """Return whether a stored account and a listed user that share a detail are the same account.

    In a connected system a matching name is not enough, since PIN may close the account itself.
    """
    if names.are_unrelated(account.name, user.name):
        return False
    if user.remote_id:
        known = {account.login.lower(), account.email.lower(), account.phone} - {""}
        listed = {user.login.lower(), user.email.lower(), user.phone} - {user.name.lower()}
        return not known.isdisjoint(listed)
    return bool(account.card_id) and not account.is_checked
