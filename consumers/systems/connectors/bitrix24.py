"""The connector for Bitrix24, which dismisses users and hands their clients over.

It calls an inbound webhook. A "portal" here is one agency's Bitrix24 site.
"""

import re
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Any
from urllib.parse import urlencode

import msgspec
from django.utils.translation import gettext_lazy as _

from consumers.systems.connectors import base
from consumers.systems.connectors.base import CallError, Connection, Item, RefusedError, shaped
from consumers.systems.vocabulary import MOST_ACCOUNTS, Fault, ItemKind, User
from memberships.errors import ValidationFailed

PAGE = BATCH = 50
MOST_ITEMS = 50_000
PER_SECOND, BURST = 2, 25
"""PIN's rate limit. A portal allows a burst of 50, shared with other programs at this address."""
_BATCH_SECONDS = 65
AIM_SECONDS = 30.0
"""How long a batch of changes should take. A portal breaks off a request after 60 seconds."""
_TYPES: dict[str, int] = {
    ItemKind.LEAD: 1,
    ItemKind.DEAL: 2,
    ItemKind.CONTACT: 3,
    ItemKind.COMPANY: 4,
}
_WEBHOOK = re.compile(r"(https?://[^/?#]+)/rest/([0-9]+/[\w-]+)(/.*)?", re.ASCII)
_FAULTS = {
    "QUERY_LIMIT_EXCEEDED": (Fault.BUSY, timedelta(seconds=5)),
    "OPERATION_TIME_LIMIT": (Fault.BUSY, timedelta(minutes=1)),
    "INTERNAL_SERVER_ERROR": (Fault.DOWN, None),
    "ERROR_UNEXPECTED_ANSWER": (Fault.DOWN, None),
    "OVERLOAD_LIMIT": (Fault.DOWN, timedelta(minutes=10)),
}
_drained_at: dict[str, float] = {}
"""For each portal, when the leaky bucket that counts this process's requests will be empty."""

_batch_sizes: dict[str, int] = {}
"""For each portal, how many changes it can make in `AIM_SECONDS`."""

Command = tuple[str, dict[str, Any]]


class _Person(msgspec.Struct, rename="upper"):
    id: int
    active: bool | str
    email: str | None = None
    last_name: str | None = None
    name: str | None = None
    second_name: str | None = None
    personal_mobile: str | None = None
    personal_phone: str | None = None
    work_phone: str | None = None


class _Record(msgspec.Struct, rename="camel"):
    id: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
    assigned_by_id: int | None = None
    contact_id: int | None = None
    contact_ids: list[int] | None = None
    company_id: int | None = None
    is_my_company: bool | str | None = None


class _Records(msgspec.Struct):
    items: list[_Record]


class _Updated(msgspec.Struct):
    item: _Record


class _Answer(msgspec.Struct):
    result: Any
    total: int = 0


class _Error(msgspec.Struct):
    error: str | int = ""


class _Batch(msgspec.Struct):
    """The result of a batch. A field may be an empty list, since PHP writes an empty map as one."""

    result: dict[str, Any] | tuple[()] = ()
    result_error: dict[str, _Error] | tuple[()] = ()
    result_total: dict[str, int] | tuple[()] = ()

    def of(self, key: str, shape: type[base.T]) -> base.T:
        if error := dict(self.result_error).get(key):
            raise _failure(error) or RefusedError(Fault.REFUSED)
        return shaped(dict(self.result).get(key), shape)


class Bitrix24(base.Crm):
    steps = (
        _("Sign in to Bitrix24 as an administrator who is not about to leave."),
        _("Your plan must allow webhooks. In Russia that needs a Market subscription too."),
        _("Open Applications, Developer resources, Common use cases, Other, and Incoming webhook."),
        _("Under “Assign permissions”, choose “Users (user)” and “CRM (crm)”, and save."),
        _("Copy the address under “Webhook to call REST API”."),
    )
    labels = {"secret": _("The webhook's address")}
    rights = {
        "user": _("The webhook lacks the permission “Users (user)”, so PIN cannot dismiss anyone."),
        "crm": _("The webhook lacks the permission “CRM (crm)”, so PIN cannot hand clients over."),
        "admin": _("Whoever made the webhook is no administrator, so PIN cannot dismiss anyone."),
    }
    caveat = _(
        "Bitrix24 does not list integrators or bots. Nor does it say who its administrators are, "
        "so mark each on their account's page, and PIN will leave it to a person. Also mark "
        "anyone who has set up a webhook or an app there, since their dismissal may stop it."
    )
    checked_at_once = (BATCH - len(_TYPES)) * PAGE

    @property
    def at_once(self) -> int:
        return _batch_sizes.get(self.connection.url, BATCH)

    @classmethod
    def as_kept(cls, typed: Connection) -> Connection:
        """Split the webhook's address into the portal's URL and the secret.

        The address may be given whole in either field, or in two parts.
        """
        portal = typed.url.removesuffix("/rest")
        spellings = (
            typed.secret,
            typed.url,
            f"{portal}/{typed.secret}",
            f"{portal}/rest/{typed.secret}",
        )
        if found := next(filter(None, map(_WEBHOOK.fullmatch, spellings)), None):
            return replace(typed, url=found[1], secret=found[2])
        if not typed.secret:
            return typed
        message = _("Give the webhook's whole address, like https://name.bitrix24.ru/rest/1/code/.")
        raise ValidationFailed.on("secret", message)

    @classmethod
    def home(cls, url: str) -> str:
        return f"{url}/company/"

    def missing_rights(self) -> list[str]:
        held = set(shaped(self._call("scope").result, list[str]))
        held |= {"admin"} if self._call("user.admin").result is True else set()
        return [right for right in self.rights if right not in held]

    def users(self) -> list[User]:
        first = self._call(*_users(start=0))
        total = min(first.total, MOST_ACCOUNTS)

        def page_after(received: int) -> tuple[list[User], int]:
            if not received:
                return self._as_users(first.result), first.total
            starts = range(received, total, PAGE)[:BATCH]
            done = self._batch({f"u{start}": _users(start=start) for start in starts})
            pages = (self._as_users(done.of(f"u{start}", list)) for start in starts)
            return [each for page in pages for each in page], first.total

        return base.all_pages(page_after)

    def read(self, remote_id: str) -> User | None:
        found = self._as_users(self._call(*_users(FILTER={"ID": remote_id})).result)
        return base.the_one(found[0], remote_id) if found else None

    def close(self, remote_id: str) -> None:
        self._call("user.update", {"ID": remote_id, "ACTIVE": "N"}, is_change=True)

    def reopen(self, remote_id: str) -> None:
        self._call("user.update", {"ID": remote_id, "ACTIVE": "Y"}, is_change=True)

    def work_of(self, remote_id: str) -> dict[Item, list[Item]]:
        """Return the user's open items, each with the contacts and the company that it names.

        The first page of each kind gives its total. Each later page starts after the last id of the
        one before it, since an offset would skip rows if the list changed meanwhile.
        """
        theirs = {"assignedById": remote_id}
        done = self._lists({kind: _list(kind, theirs, start=0) for kind in _TYPES})
        found = {kind: done.of(kind, _Records).items for kind in _TYPES}
        totals = {kind: dict(done.result_total).get(kind, 0) for kind in _TYPES}
        if sum(totals.values()) > MOST_ITEMS:
            raise CallError(Fault.TOO_MANY)
        pages = [(kind, n) for kind in _TYPES for n in range(1, -(-totals[kind] // PAGE))]
        for start in range(0, len(pages), BATCH):
            self._read_on(pages[start : start + BATCH], theirs, found)
        return {
            Item(kind, record.id): list(_named_by(record))
            for kind, records in found.items()
            for record in records
            if str(record.assigned_by_id) == remote_id and record.is_my_company not in (True, "Y")
        }

    def _read_on(
        self, pages: list[tuple[str, int]], theirs: dict[str, str], found: dict[str, list[_Record]]
    ) -> None:
        """Read these pages in one batch, and add their records to `found`.

        A page that follows a short one is skipped, since it has no id to start after.
        """
        commands: dict[str, Command] = {}
        for kind, n in pages:
            if (before := f"{kind}{n - 1}") in commands:
                after = f"$result[{before}][items][{PAGE - 1}][id]"
            elif len(found[kind]) == n * PAGE:
                after = str(found[kind][-1].id)
            else:
                continue
            commands[f"{kind}{n}"] = _list(kind, {**theirs, ">id": after})
        done = self._batch(commands)
        for kind, n in pages:
            if len(found[kind]) == n * PAGE:
                found[kind] += done.of(f"{kind}{n}", _Records).items

    def holders(self, items: Collection[Item]) -> dict[Item, str]:
        asked: dict[str, tuple[str, list[int]]] = {}
        for kind in _TYPES:
            ids = [item.id for item in items if item.kind == kind]
            asked |= {f"{kind}{n}": (kind, ids[n : n + PAGE]) for n in range(0, len(ids), PAGE)}
        done = self._lists({key: _list(kind, {"@id": ids}) for key, (kind, ids) in asked.items()})
        return {
            Item(kind, record.id): str(record.assigned_by_id)
            for key, (kind, _ids) in asked.items()
            for record in done.of(key, _Records).items
        }

    def assign(self, moves: Mapping[Item, str]) -> set[Item]:
        def update(item: Item) -> Command:
            what = {"entityTypeId": _TYPES[item.kind], "id": item.id}
            return "crm.item.update", {**what, "fields": {"assignedById": moves[item]}}

        began, moved = time.monotonic(), set()
        try:
            done = self._batch({f"{each.kind}{each.id}": update(each) for each in moves})
        finally:
            fits = int(len(moves) * AIM_SECONDS / (time.monotonic() - began))
            _batch_sizes[self.connection.url] = min(max(fits, 1), BATCH)
        for item, holder in moves.items():
            with suppress(RefusedError):
                if str(done.of(f"{item.kind}{item.id}", _Updated).item.assigned_by_id) == holder:
                    moved.add(item)
        return moved

    def _as_users(self, result: Any) -> list[User]:
        own_id = self.connection.secret.partition("/")[0]
        return [
            base.user(
                each.id,
                login=each.email,
                name=[each.last_name, each.name, each.second_name],
                typed_phones=[each.personal_mobile, each.personal_phone, each.work_phone],
                email=each.email,
                is_active=each.active not in (False, "N"),
                is_admin=str(each.id) == own_id,
            )
            for each in shaped(result, list[_Person])
        ]

    def _lists(self, commands: Mapping[str, Command]) -> _Batch:
        """Run list commands in a batch, and refuse unless the webhook is an administrator's.

        Bitrix24 leaves out the records that the caller may not read, so only an administrator's
        lists are complete.
        """
        done = self._batch({**commands, "admin": ("user.admin", {})})
        if not done.of("admin", bool):
            raise RefusedError(Fault.REFUSED)
        return done

    def _batch(self, commands: Mapping[str, Command]) -> _Batch:
        lines = {
            key: f"{name}?{urlencode([*_flat(given)])}" for key, (name, given) in commands.items()
        }
        if not lines:
            return _Batch()
        return shaped(self._call("batch", {"halt": 0, "cmd": lines}).result, _Batch)

    def _call(self, method: str, given: Any = None, *, is_change: bool = False) -> _Answer:
        _keep_pace(portal := self.connection.url)
        answer = self.send(
            "POST",
            f"{portal}/rest/{self.connection.secret}/{method}.json",
            msgspec.json.encode(given or {}),
            {"Content-Type": "application/json"},
            _BATCH_SECONDS if method == "batch" else None,
        )
        error = _Error()
        with suppress(ValueError, RecursionError):
            error = msgspec.json.decode(answer.body, type=_Error)
        if known := _failure(error):
            raise known
        if error.error == "ACCESS_DENIED" and answer.status in (401, 403):
            raise CallError(Fault.UNPAID)
        if error.error == "insufficient_scope" and not is_change:
            raise CallError(Fault.FORBIDDEN)
        if is_change and (answer.status in (400, 403) or error.error == "insufficient_scope"):
            raise RefusedError(Fault.REFUSED)
        return shaped(base.decoded(answer), _Answer)


def _failure(error: _Error) -> CallError | None:
    """Return a `CallError` if the error is a temporary one, and otherwise None."""
    known = _FAULTS.get(str(error.error))
    return known and CallError(*known)


def _users(**given: Any) -> Command:
    fields = [field.encode_name for field in msgspec.structs.fields(_Person)]
    return "user.get", {"sort": "ID", "order": "ASC", "ADMIN_MODE": True, "select": fields, **given}


def _list(kind: str, wanted: dict[str, Any], start: int = -1) -> Command:
    """Build the command that lists one kind of record, leaving out closed leads and deals.

    With a `start` of -1 the portal does not count the rows.
    """
    fields = ["id", "assignedById", "isMyCompany" if kind == ItemKind.COMPANY else "companyId"]
    if kind in (ItemKind.LEAD, ItemKind.DEAL):
        fields, wanted = [*fields, "contactId", "contactIds"], {**wanted, "stageSemanticId": "P"}
    given = {"select": fields, "filter": wanted, "order": {"id": "ASC"}, "start": start}
    return "crm.item.list", {"entityTypeId": _TYPES[kind], **given}


def _named_by(record: _Record) -> Iterator[Item]:
    for id_ in filter(None, [record.contact_id, *(record.contact_ids or ())]):
        yield Item(ItemKind.CONTACT, id_)
    if record.company_id:
        yield Item(ItemKind.COMPANY, record.company_id)


def _flat(given: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Flatten nested data into query parameters in PHP's style, such as `filter[id]`."""
    if not isinstance(given, dict | list):
        yield name, int(given) if isinstance(given, bool) else given
        return
    for key, value in given.items() if isinstance(given, dict) else enumerate(given):
        yield from _flat(value, f"{name}[{key}]" if name else str(key))


def _keep_pace(portal: str) -> None:
    now = time.monotonic()
    _drained_at[portal] = max(_drained_at.get(portal, now), now) + 1 / PER_SECOND
    time.sleep(max(_drained_at[portal] - now - BURST / PER_SECOND, 0))
