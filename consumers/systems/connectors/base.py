"""What a connector must do, and its guarded way of calling. Nothing in an answer is trusted."""

import http.client
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, ClassVar, NamedTuple, TypeVar

import msgspec

from consumers.systems.vocabulary import MAX_LOGIN_LENGTH, MOST_ACCOUNTS, Fault, User
from memberships import text
from memberships.lib import phones
from memberships.ports import calling

MOST_BYTES = 8 * 1024 * 1024
_ID = re.compile(r"(?!\.+$)[!-~]{1,200}")
T = TypeVar("T")


class CallError(Exception):
    def __init__(self, fault: Fault, retry_after: timedelta | None = None) -> None:
        super().__init__(fault.value)
        self.fault, self.retry_after = fault, retry_after


class RefusedError(CallError):
    """The system works, and will not change this one account."""


@dataclass(frozen=True)
class Connection:
    url: str
    secret: str = field(repr=False)
    client_id: str = ""
    token_url: str = ""
    """With these two, the secret is that of an OAuth client."""


class Connector(ABC):
    """Any method may raise `CallError`."""

    steps: ClassVar[Sequence[Any]]
    """How a head gets a secret, in the vendor's own words."""
    labels: ClassVar[Mapping[str, Any]]
    """For the fields of `Connection` that a head fills in."""
    rights: ClassVar[Mapping[str, Any]] = {}
    """What to say of each that `missing_rights` can name."""
    caveat: ClassVar[Any] = ""

    def __init__(self, connection: Connection, before_call: Callable[[float], None]) -> None:
        """`before_call` is told how many seconds a call may take."""
        self.connection, self._before_call = connection, before_call

    @classmethod
    def as_kept(cls, typed: Connection) -> Connection:
        """With all that is secret moved out of the address. It may raise `ValidationFailed`."""
        return typed

    @classmethod
    def home(cls, url: str) -> str:
        """Where a person goes to close an account by hand."""
        return ""

    def missing_rights(self) -> list[str]:
        """It changes nothing there."""
        return []

    @abstractmethod
    def users(self) -> list[User]:
        """All of them, or none."""

    @abstractmethod
    def read(self, remote_id: str) -> User | None:
        """None if the system says that it has no such account."""

    def find(self, remote_id: str) -> User | None:
        """None only if the whole list lacks it too, since a proxy or a filter can hide one."""
        found = self.read(remote_id)
        return found or next((each for each in self.users() if each.remote_id == remote_id), None)

    @abstractmethod
    def close(self, remote_id: str) -> None:
        """Like `reopen`, it may be called twice, and raises `RefusedError` for a no."""

    @abstractmethod
    def reopen(self, remote_id: str) -> None: ...

    def send(
        self,
        method: str,
        address: str,
        body: bytes | None,
        headers: dict[str, str],
        seconds: float | None = None,
    ) -> calling.Answer:
        """An error's text may quote the address, which may hold the secret, so it is dropped."""
        self._before_call(seconds or calling.SECONDS)
        headers = {"User-Agent": "pin-identity", "Accept": "application/json", **headers}
        try:
            answer = calling.send(
                method, address, body, headers, most_bytes=MOST_BYTES + 1, seconds=seconds
            )
        except calling.PrivateAddressError:
            raise CallError(Fault.PRIVATE) from None
        except (OSError, ValueError, http.client.HTTPException):
            raise CallError(Fault.DOWN) from None
        if len(answer.body) > MOST_BYTES:
            raise CallError(Fault.ODD)
        return answer


class Item(NamedTuple):
    """A lead, a deal, a contact or a company."""

    kind: str
    id: int


class Crm(Connector):
    """A connector that can also pass a person's clients on."""

    checked_at_once: ClassVar[int]
    """How many `holders` takes."""

    @property
    @abstractmethod
    def at_once(self) -> int:
        """How many items the next `assign` takes."""

    @abstractmethod
    def work_of(self, remote_id: str) -> dict[Item, list[Item]]:
        """Their open items, each with the contacts and the company that it names."""

    @abstractmethod
    def holders(self, items: Collection[Item]) -> dict[Item, str]:
        """Who is responsible for each that is still open."""

    @abstractmethod
    def assign(self, moves: Mapping[Item, str]) -> set[Item]:
        """Returns those that the system now has as their new holder's."""


def failure(answer: calling.Answer) -> CallError:
    """For a status that the connector has no meaning of its own for."""
    by_status = {401: Fault.REJECTED, 403: Fault.FORBIDDEN, 408: Fault.DOWN, 429: Fault.BUSY}
    other = Fault.DOWN if answer.status >= 500 else Fault.ODD
    return CallError(by_status.get(answer.status, other), answer.retry_after)


def decoded(answer: calling.Answer) -> Any:
    """The JSON of a 200, whatever its media type."""
    if answer.status != 200:
        raise failure(answer)
    try:
        return msgspec.json.decode(answer.body)
    except (ValueError, RecursionError):
        raise CallError(Fault.ODD) from None


def shaped(data: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(data, shape, strict=False)
    except (ValueError, OverflowError):
        raise CallError(Fault.ODD) from None


def user(
    remote_id: object,
    *,
    login: str | None,
    name: Iterable[str | None],
    typed_phones: Iterable[str | None],
    email: str | None,
    personnel_number: str | None = "",
    is_active: bool,
    is_admin: bool,
) -> User:
    """With its texts made plain, and cut to length."""

    def plain(value: str | None, length: int) -> str:
        return text.line((value or "")[: 2 * length].replace("\0", ""))[:length]

    if not _ID.fullmatch(id_ := str(remote_id)):
        raise CallError(Fault.ODD)
    whole_name = plain(" ".join(filter(None, name)), 200)
    numbers = (phones.normalise_or_none(plain(each, 40)) for each in typed_phones if each)
    return User(
        plain(login, MAX_LOGIN_LENGTH) or whole_name or id_,
        whole_name,
        next(filter(None, numbers), ""),
        plain(email, 254),
        plain(personnel_number, 50),
        is_active,
        id_,
        is_admin,
    )


def all_pages(page_after: Callable[[int], tuple[list[User], int]]) -> list[User]:
    """`page_after` takes how many rows have come, and returns the next ones and the total."""
    found: dict[str, User] = {}
    while True:
        rows, total = page_after(before := len(found))
        found |= {each.remote_id: each for each in rows}
        if max(total, len(found)) > MOST_ACCOUNTS:
            raise CallError(Fault.TOO_MANY)
        if len(found) == total:
            return list(found.values())
        if len(found) > total or not rows or len(found) < before + len(rows):
            raise CallError(Fault.INCOMPLETE)


def the_one(found: User, remote_id: str) -> User:
    if found.remote_id != remote_id:
        raise CallError(Fault.ODD)
    return found
