"""The connector for Yandex 360 for Business. Closing blocks an account and ends its sessions."""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import msgspec
from django.utils.translation import gettext_lazy as _

from consumers.systems.connectors import base
from consumers.systems.connectors.base import Connection, RefusedError, decoded, shaped
from consumers.systems.vocabulary import Fault, User
from memberships.errors import ValidationFailed
from memberships.ports.calling import Answer

_PAGE = 1000
_DIRECTORY = "/directory/v1/org/"
_NO = (400, 403, 404, 409, 422)


class _Name(msgspec.Struct):
    last: str | None = None
    first: str | None = None
    middle: str | None = None


class _Contact(msgspec.Struct):
    type: str | None = None
    value: str | None = None


class _Employee(msgspec.Struct, rename="camel"):
    id: str | int
    is_enabled: bool = True
    is_dismissed: bool = False
    is_admin: bool = False
    is_robot: bool = False
    email: str | None = None
    nickname: str | None = None
    name: _Name | None = None
    contacts: list[_Contact] | None = None


class _Page(msgspec.Struct):
    total: int
    users: list[_Employee] = []


class Yandex360(base.Connector):
    steps = (
        _("Sign in to Yandex as the organisation's owner, and create an app at oauth.yandex.ru."),
        _("Choose the type “For API access or debugging”, and give a name and an e-mail address."),
        _(
            "Under “Data access”, add directory:read_users, directory:write_users and "
            "ya360_security:domain_sessions_write. Press “Create app”, and copy its ClientID."
        ),
        _(
            "Open oauth.yandex.ru/authorize?response_type=token&client_id= with that ClientID at "
            "its end. Allow access, and copy the token."
        ),
        _("Find the organisation's ID at admin.yandex.ru, in its profile."),
    )
    labels = {"url": _("The organisation's ID"), "secret": _("The token")}
    rights = {
        "write": _("The token lacks directory:write_users, so PIN cannot block an account."),
        "sessions": _(
            "The token lacks ya360_security:domain_sessions_write, so PIN cannot end sessions."
        ),
    }

    caveat = _(
        "Yandex cannot block an invited employee's own account, so that becomes a task. A token "
        "ends when the app's rights or its owner's password change. Then connect with a new one."
    )

    @classmethod
    def as_kept(cls, typed: Connection) -> Connection:
        """Accept the organisation's id or its URL in the directory API, and store the URL."""
        if re.fullmatch("[0-9]{1,19}", typed.url):
            return replace(typed, url=f"https://api360.yandex.net{_DIRECTORY}{typed.url}")
        if not re.fullmatch(rf"https?://[^/]+{_DIRECTORY}[0-9]+", typed.url):
            raise ValidationFailed.on("url", _("Give the organisation's ID, which is a number."))
        return typed

    @classmethod
    def home(cls, url: str) -> str:
        return "https://admin.yandex.ru/"

    def missing_rights(self) -> list[str]:
        """Test each right by trying its change on an account that does not exist."""
        tried = {"write": self._patch("0", is_enabled=True), "sessions": self._sign_out("0")}
        return [right for right, answer in tried.items() if answer.status == 403]

    def users(self) -> list[User]:
        return base.all_pages(lambda received: self._page(-(-received // _PAGE) + 1, _PAGE))

    def read(self, remote_id: str) -> User | None:
        answer = self._call("GET", self._address(remote_id))
        if answer.status == 404:
            return None
        return base.the_one(_user(shaped(decoded(answer), _Employee)), remote_id)

    def close(self, remote_id: str) -> None:
        _check(self._patch(remote_id, is_enabled=False), Fault.REFUSED)
        _check(self._sign_out(remote_id), Fault.SESSIONS)

    def reopen(self, remote_id: str) -> None:
        _check(self._patch(remote_id, is_enabled=True), Fault.REFUSED)

    def _page(self, number: int, size: int) -> tuple[list[User], int]:
        answer = self._call("GET", f"{self.connection.url}/users?page={number}&perPage={size}")
        page = shaped(decoded(answer), _Page)
        return list(map(_user, page.users)), page.total

    def _patch(self, remote_id: str, *, is_enabled: bool) -> Answer:
        return self._call("PATCH", self._address(remote_id), {"isEnabled": is_enabled})

    def _sign_out(self, remote_id: str) -> Answer:
        security = self.connection.url.replace(_DIRECTORY, "/security/v1/org/")
        address = f"{security}/domain_sessions/users/{quote(remote_id, safe='')}/logout"
        return self._call("PUT", address, {})

    def _address(self, remote_id: str) -> str:
        return f"{self.connection.url}/users/{quote(remote_id, safe='')}"

    def _call(self, method: str, address: str, body: Any = None) -> Answer:
        headers = {"Authorization": f"OAuth {self.connection.secret}"}
        if body is None:
            return self.send(method, address, None, headers)
        headers["Content-Type"] = "application/json"
        return self.send(method, address, msgspec.json.encode(body), headers)


def _check(answer: Answer, fault: Fault) -> None:
    if answer.status in _NO:
        raise RefusedError(fault)
    if answer.status not in (200, 204):
        raise base.failure(answer)


def _user(found: _Employee) -> User:
    name = found.name or _Name()
    return base.user(
        found.id,
        login=found.email or found.nickname,
        name=[name.last, name.first, name.middle],
        typed_phones=(each.value for each in found.contacts or () if each.type == "phone"),
        email=found.email,
        is_active=found.is_enabled and not found.is_dismissed,
        is_admin=found.is_admin or found.is_robot,
    )
