"""The base classes for connectors, and their guarded HTTP call. No answer is trusted."""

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
    """The system is working, but refuses this one change."""


@dataclass(frozen=True)
class Connection:
    url: str
    secret: str = field(repr=False)
    client_id: str = ""
    token_url: str = ""
    """The OAuth token endpoint. With this and `client_id` set, `secret` is the client's secret."""


class Connector(ABC):
    """A client for one kind of system. Any method may raise `CallError`."""

    steps: ClassVar[Sequence[Any]]
    """The instructions that tell a head how to get a secret, in the vendor's own terms."""
    labels: ClassVar[Mapping[str, Any]]
    """The form labels of the `Connection` fields that a head fills in."""
    rights: ClassVar[Mapping[str, Any]] = {}
    """The message to show for each right that `missing_rights` can return."""
    caveat: ClassVar[Any] = ""

    def __init__(self, connection: Connection, before_call: Callable[[float], None]) -> None:
        """`before_call` is called before each request, with its time limit in seconds."""
        self.connection, self._before_call = connection, before_call

    @classmethod
    def as_kept(cls, typed: Connection) -> Connection:
        """Return the connection in the form to store, with anything secret moved out of the URL.

        It may raise `ValidationFailed`.
        """
        return typed

    @classmethod
    def home(cls, url: str) -> str:
        """Return the URL where a person can close an account by hand, or "" if it is not known."""
        return ""

    def missing_rights(self) -> list[str]:
        """Return the keys of the `rights` that the secret lacks, changing nothing in the system."""
        return []

    @abstractmethod
    def users(self) -> list[User]:
        """Return all the system's users. Raise `CallError` rather than return part of the list."""

    @abstractmethod
    def read(self, remote_id: str) -> User | None:
        """Return one user, or None if the system says that it has no such account."""

    def find(self, remote_id: str) -> User | None:
        """Return one user, or None if both a direct read and the full list lack them.

        The list is checked too, since a proxy or a filter can hide an account from a direct read.
        """
        found = self.read(remote_id)
        return found or next((each for each in self.users() if each.remote_id == remote_id), None)

    @abstractmethod
    def close(self, remote_id: str) -> None:
        """Close the account, or raise `RefusedError` if the system refuses.

        This and `reopen` must be safe to call twice, and report a refusal in the same way.
        """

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
        """Send a request, with checks on its address, its duration and the size of the answer.

        A failure is raised as `CallError` without the original error's text, which could quote an
        address that holds the secret.
        """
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
    """The most items that one call of `holders` takes."""

    @property
    @abstractmethod
    def at_once(self) -> int:
        """How many items the next `assign` takes."""

    @abstractmethod
    def work_of(self, remote_id: str) -> dict[Item, list[Item]]:
        """Return the user's open items, each with the contacts and the company that it names."""

    @abstractmethod
    def holders(self, items: Collection[Item]) -> dict[Item, str]:
        """Return the remote id of the person responsible for each item that is still open."""

    @abstractmethod
    def assign(self, moves: Mapping[Item, str]) -> set[Item]:
        """Assign each item to its new holder, and return the items that the system confirms."""


def failure(answer: calling.Answer) -> CallError:
    """Return the default error for an HTTP status that the connector does not handle itself."""
    by_status = {401: Fault.REJECTED, 403: Fault.FORBIDDEN, 408: Fault.DOWN, 429: Fault.BUSY}
    other = Fault.DOWN if answer.status >= 500 else Fault.ODD
    return CallError(by_status.get(answer.status, other), answer.retry_after)


def decoded(answer: calling.Answer) -> Any:
    """Return the JSON of a 200 answer, whatever its media type, or raise `CallError`."""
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
    """Build a `User` from a system's data, with each text cleaned and cut to its maximum length."""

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
    """Fetch every page of users. Raise `CallError` if the list is too long or does not add up.

    `page_after` takes the number of rows received so far, and returns the next rows and the total.
    """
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
