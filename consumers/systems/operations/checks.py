"""Checking a system against its own list of users."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from consumers.systems import queries, steps, upkeep
from consumers.systems.models import PERSONAL, Account, Draft, Finding, System
from consumers.systems.operations.systems import lock_system
from consumers.systems.user_lists import User, UserList
from memberships import audit
from memberships.access import Actor
from memberships.lib import names
from memberships.operations.shared.atomic import operation
from outbox import db

_FEWEST_LOST = 3


@dataclass
class Comparison:
    """The accounts in it are changed, and not saved."""

    changed: list[Account] = field(default_factory=list)
    active: int = 0
    closed: int = 0
    expected: int = 0
    """Those that were active, and that nobody had reason to close."""
    lost: int = 0
    """Of those, the ones that the list lacks or has as switched off."""
    missing: int = 0
    """The same, of all the active ones."""
    has_known_login: bool = False

    @property
    def is_doubtful(self) -> bool:
        """It may be only a part of the list, or another system's."""
        is_partial = self.lost >= _FEWEST_LOST and self.lost * 2 > self.expected
        return is_partial or (self.missing >= _FEWEST_LOST and not self.has_known_login)


def compare(system: System, users: list[User], at: datetime) -> Comparison:
    """Of two rows with one login, the active one counts."""
    listed = {
        Account.key_of(system.id, u.login): u for u in sorted(users, key=lambda u: u.is_active)
    }
    stored = queries.with_findings(system.company_id).filter(system=system).select_related(None)
    known, found = {account.key: account for account in stored}, Comparison()
    found.has_known_login = not known.keys().isdisjoint(listed)
    new = {key: user for key, user in listed.items() if key not in known}
    for old_key, key in _renamed([known[key] for key in known.keys() - listed.keys()], new):
        known[key] = known.pop(old_key)
    for key in listed.keys() - known.keys():
        known[key] = Account(system=system, company_id=system.company_id, key=key)
    for key, account in known.items():
        before, user = dict(vars(account)), listed.get(key)
        is_expected = before.get("finding") not in (None, Finding.FORMER, Finding.CLOSED)
        if user:
            vars(account).update({name: getattr(user, name) for name in PERSONAL}, key=key)
        elif account.is_placeholder:
            continue
        found.expected += is_expected
        if user and user.is_active:
            found.active += 1
            if account.closed_at:
                account.reopen()
                account.came_back_at = at
        else:
            found.closed += "finding" in before and not account.confirmed_at
            found.lost += is_expected
            found.missing += "finding" in before and not account.closed_at
            account.is_watched = account.is_watched and not is_expected
            account.close(at)
        if vars(account) != before:
            found.changed.append(account)
    return found


def _renamed(vanished: list[Account], new: Mapping[str, User]) -> Iterator[tuple[str, str]]:
    """Pairs of an old key and a new one. A login that its holder has changed is still open."""

    def marks(each: Account | User) -> list[object]:
        found = [each.email.lower(), each.phone, each.personnel_number]
        return [*filter(None, found), *([names.key(each.name)] if " " in each.name else [])]

    heirs = {mark: key for key, user in new.items() if user.is_active for mark in marks(user)}
    taken = set()
    for account in (each for each in vanished if each.card_id and not each.is_checked):
        for key in filter(None, map(heirs.get, marks(account))):
            if key not in taken and not names.are_unrelated(account.name, new[key].name):
                taken.add(key)
                yield account.key, key
                break


@operation()
def check_system(
    *,
    actor: Actor,
    company_id: UUID,
    system_id: UUID,
    listed: UserList,
    users: list[User],
    is_whole: bool = False,
) -> Comparison | None:
    """Unless a person has said that it `is_whole`, a list that lacks most of the accounts is
    doubted. Nothing then changes but that mark, and None is returned."""
    _rights, system = lock_system(actor, company_id, system_id)
    found = compare(system, users, at := db.now())
    system.is_doubted = found.is_doubtful and not is_whole
    if system.is_doubted:
        system.save()
        steps.log(audit.Action.SYSTEM_DOUBTED, actor, (system, {}))
        return None
    system.checked_at, system.columns = at, listed.to_remember()
    system.save()
    Draft.objects.filter(system=system).delete()
    steps.save(found.changed)
    steps.log(audit.Action.SYSTEM_CHECKED, actor, (system, {"count": found.active}))
    upkeep.look_over(company_id)
    return found


@operation()
def keep_draft(*, actor: Actor, company_id: UUID, system_id: UUID, content: bytes) -> None:
    """For a day, in place of any earlier one."""
    _rights, system = lock_system(actor, company_id, system_id)
    Draft(system=system, content=content, created_at=db.now()).save()
