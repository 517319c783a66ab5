"""The connector for SCIM 2.0 (RFC 7644), allowing for the ways in which real servers differ."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus, unquote

import msgspec
from django.utils.translation import gettext_lazy as _

from consumers.systems.connectors import base
from consumers.systems.connectors.base import CallError, RefusedError, decoded, shaped
from consumers.systems.vocabulary import Fault, User
from memberships.ports.calling import Answer

_PAGE = 500
_PATCH = {"schemas": ["urn:ietf:params:scim:api:messages:2.0:PatchOp"]}
_ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:user"
_OTHER_FORM_MAY_WORK = (400, 403, 404, 405, 409, 412, 415, 422, 501)
_ADMIN = re.compile("admin|админ|owner", re.IGNORECASE)


class _Value(msgspec.Struct):
    value: str | None = None
    display: str | None = None
    primary: bool | None = None


class _Name(msgspec.Struct):
    familyname: str | None = None
    givenname: str | None = None
    middlename: str | None = None
    formatted: str | None = None


class _Employee(msgspec.Struct):
    employeenumber: str | int | None = None


class _Resource(msgspec.Struct):
    """A SCIM user. Its keys are lower-cased before decoding, since servers vary in their case."""

    id: str | int
    username: str | None = None
    displayname: str | None = None
    usertype: str | None = None
    active: bool | None = None
    name: _Name | None = None
    emails: list[_Value] | None = None
    phonenumbers: list[_Value] | None = None
    roles: list[_Value | str] | None = None
    employee: _Employee | None = msgspec.field(default=None, name=_ENTERPRISE)


class _List(msgspec.Struct):
    totalresults: int
    resources: list[_Resource] | None = None


class _Token(msgspec.Struct):
    access_token: str


class Scim(base.Connector):
    steps = (
        _("In that system's settings, find SCIM or user provisioning, and switch it on."),
        _("Copy its base address. That is the part before /Users, and often ends with /scim/v2."),
        _("Make a token there that may read and change users, and copy it."),
        _("If it gives a client's id and secret in place of a token, fill in the last two fields."),
    )
    labels = {
        "url": _("The base address"),
        "secret": _("The token, or the client's secret"),
        "client_id": _("The client's id"),
        "token_url": _("The address that gives tokens"),
    }
    rights = {"write": _("The secret may only read users. It needs the right to change them too.")}
    caveat = _(
        "PIN knows an administrator there only by a role that says so. Mark any other on their "
        "account's page, and PIN will leave it to a person."
    )

    def missing_rights(self) -> list[str]:
        """Test the right to write, by asking to change an account that does not exist."""
        nobody = "00000000-0000-0000-0000-000000000000"
        method, body = next(self._forms(nobody, is_active=True))
        return ["write"] * (self._call(method, _path(nobody), body).status == 403)

    def users(self) -> list[User]:
        return base.all_pages(lambda received: self._page(received + 1, _PAGE))

    def read(self, remote_id: str) -> User | None:
        answer = self._call("GET", _path(remote_id))
        if answer.status in (404, 410):
            return None
        return base.the_one(self._user(_read(answer, _Resource)), remote_id)

    def close(self, remote_id: str) -> None:
        self._switch(remote_id, is_active=False)

    def reopen(self, remote_id: str) -> None:
        self._switch(remote_id, is_active=True)

    def _switch(self, remote_id: str, *, is_active: bool) -> None:
        """Set `active`, trying each form of the request until a read shows the change.

        A server may refuse a form, or accept it and do nothing.
        """
        was_taken = False
        for method, body in self._forms(remote_id, is_active=is_active):
            answer = self._call(method, _path(remote_id), body)
            if answer.status in (200, 204):
                was_taken, now = True, self.read(remote_id)
                if now is None or now.is_active == is_active:
                    return
            elif answer.status not in _OTHER_FORM_MAY_WORK:
                raise base.failure(answer)
        if not was_taken:
            raise RefusedError(Fault.REFUSED)

    def _forms(self, remote_id: str, *, is_active: bool) -> Iterator[tuple[str, Any]]:
        for change in ({"path": "active", "value": is_active}, {"value": {"active": is_active}}):
            yield "PATCH", {**_PATCH, "Operations": [{"op": "replace", **change}]}
        if (answer := self._call("GET", _path(remote_id))).status == 200:
            whole = shaped(decoded(answer), dict)  # A PUT erases whatever it leaves out.
            kept = {key: value for key, value in whole.items() if key.lower() != "active"}
            yield "PUT", {**kept, "active": is_active}

    def _page(self, start: int, count: int) -> tuple[list[User], int]:
        page = _read(self._call("GET", f"Users?startIndex={start}&count={count}"), _List)
        return list(map(self._user, page.resources or ())), page.totalresults

    def _user(self, found: _Resource) -> User:
        """Convert a SCIM resource to a `User`. One with no `active` value counts as active."""
        name = found.name or _Name()
        parts = [name.familyname, name.givenname, name.middlename]
        roles = (r if isinstance(r, str) else f"{r.value} {r.display}" for r in found.roles or ())
        emails = sorted(found.emails or (), key=lambda each: not each.primary)
        return base.user(
            found.id,
            login=found.username,
            name=parts if any(parts) else [name.formatted or found.displayname],
            typed_phones=(each.value for each in found.phonenumbers or ()),
            email=emails[0].value if emails else "",
            personnel_number=str((found.employee and found.employee.employeenumber) or ""),
            is_active=found.active is not False,
            is_admin=str(found.id) == self._own_id
            or any(map(_ADMIN.search, [*roles, found.usertype or ""])),
        )

    @cached_property
    def _own_id(self) -> str | None:
        """The id of the account that PIN connects as, or None if the server does not say.

        Few servers support `/Me`, and the others refuse it in many ways. If it redirects, the id is
        in the new address.
        """
        answer = self._call("GET", "Me")
        if answer.status in (429, 502, 503, 504):
            raise base.failure(answer)
        if own := re.search("/Users/([^/?#]+)", answer.location):
            return unquote(own[1])
        with suppress(CallError):
            return str(_read(answer, _Resource).id)
        return None

    def _call(self, method: str, path: str, body: Any = None) -> Answer:
        def send() -> Answer:
            headers = {
                "Authorization": f"Bearer {self._token}",
                "Accept": "application/scim+json, application/json",
                **({"Content-Type": "application/scim+json"} if body else {}),
            }
            content = msgspec.json.encode(body) if body else None
            return self.send(method, f"{self.connection.url}/{path}", content, headers)

        if (answer := send()).status == 401 and self.connection.client_id:
            del self._token  # The token may have expired.
            return send()
        return answer

    @cached_property
    def _token(self) -> str:
        given = self.connection
        if not given.client_id:
            return given.secret
        pair = f"{quote_plus(given.client_id)}:{quote_plus(given.secret)}"
        headers = {
            "Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}",
            "Content-Type": "application/x-www-form-urlencoded",
        }
        answer = self.send("POST", given.token_url, b"grant_type=client_credentials", headers)
        if answer.status in (400, 401, 403):
            raise CallError(Fault.REJECTED)
        return shaped(decoded(answer), _Token).access_token


def _path(remote_id: str) -> str:
    return f"Users/{quote(remote_id, safe='')}"


def _read(answer: Answer, shape: type[base.T]) -> base.T:
    return shaped(_in_lower_case(decoded(answer), depth=6), shape)


def _in_lower_case(data: Any, depth: int) -> Any:
    if depth and isinstance(data, dict):
        return {key.lower(): _in_lower_case(value, depth - 1) for key, value in data.items()}
    if depth and isinstance(data, list):
        return [_in_lower_case(each, depth - 1) for each in data]
    return data
