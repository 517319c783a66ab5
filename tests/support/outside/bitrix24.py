"""A stand-in for a Bitrix24 portal, after the vendor's REST documents, with their limits."""

import re
import time
from collections import Counter
from itertools import count
from urllib.parse import parse_qsl

from tests.support.outside.server import Outside

LEAD, DEAL, CONTACT, COMPANY = 1, 2, 3, 4
PAGE, BATCH, PER_SECOND, BURST = 50, 50, 2, 50
_TIME = {
    **dict.fromkeys(["start", "finish", "duration", "processing", "operating"], 0),
    **dict.fromkeys(["date_start", "date_finish"], "2024-07-25T13:13:55+00:00"),
}
_CONTACTS = ("EMAIL", "PERSONAL_MOBILE", "PERSONAL_PHONE", "WORK_PHONE")
_FILTERED_BY = {"id", "assignedById", "stageSemanticId"}
_TESTS = {
    "": lambda value, wanted: str(value) == str(wanted),
    "=": lambda value, wanted: str(value) == str(wanted),
    ">": lambda value, wanted: int(value) > _integer(wanted),
}


class PortalError(Exception):
    def __init__(self, status, code, text=""):
        self.status, self.body = status, {"error": code, "error_description": text}


class Bitrix24(Outside):
    refusal = 400, {"error": "ERROR_CORE", "error_description": "access_denied"}
    rate_limit = 503, {"error": "QUERY_LIMIT_EXCEEDED", "error_description": "Too many requests"}
    success = 200, {"result": True, "time": _TIME}

    def __init__(self, **options):
        super().__init__(**options)
        self.users, self.items = {}, {kind: {} for kind in (LEAD, DEAL, CONTACT, COMPANY)}
        self.secret, self.scopes, self.is_admin = "s3cr3tc0de", ["user", "crm"], True
        self.updates, self.locked_items, self.times_limited = Counter(), set(), 0
        self.updates_left = float("inf")
        """Before `crm.item.update` has used up its time."""
        self.seconds_to_update, self.longest_request = 0, 60
        self._ids, self._bucket, self._leaked_at = count(1), 0, time.monotonic()
        self.own_id = self.add("admin@example.com", "Администратор")
        self.connection = {"kind": "Bitrix24", "secret": f"{self.origin}/rest/1/{self.secret}/"}

    def add(self, email, name="", phone=""):
        last, _space, first = name.partition(" ")
        id_ = str(len(self.users) + 1)
        self.users[id_] = {"ID": id_, "ACTIVE": True, "NAME": first, "LAST_NAME": last}
        self.users[id_] |= {"EMAIL": email, "PERSONAL_MOBILE": phone, "USER_TYPE": "employee"}
        return id_

    def add_item(self, kind, user_id, **fields):
        id_ = next(self._ids)
        stage = {"stageSemanticId": "P", "contactId": 0} if kind in (LEAD, DEAL) else {}
        self.items[kind][id_] = {"id": id_, "assignedById": int(user_id), **stage, **fields}
        return self.items[kind][id_]

    def held_by(self, user_id):
        """How many leads, deals, contacts and companies."""
        theirs = (each.values() for each in self.items.values())
        return [sum(str(item["assignedById"]) == user_id for item in items) for items in theirs]

    def is_active(self, id_):
        return self.users[id_]["ACTIVE"]

    def switch(self, id_, is_active):
        self.users[id_]["ACTIVE"] = is_active

    def is_change(self, request):
        return "/user.update" in request.path

    def answer(self, request):
        with self.lock:
            found = re.fullmatch(r"/rest/1/(\w+)/([\w.]+?)(\.json)?", request.path)
            if not (found and found[1] == self.secret and self.is_active(self.own_id)):
                return 401, {
                    "error": "INVALID_CREDENTIALS",
                    "error_description": "Invalid request credentials",
                }
            if self._overflows():
                return self.rate_limit
            self._broken_off_at = time.monotonic() + self.longest_request
            try:
                return 200, {**self._call(found[2], request.json), "time": _TIME}
            except PortalError as error:
                return error.status, error.body
            except TimeoutError:
                return 504, b"Gateway Time-out"

    def _overflows(self):
        now = time.monotonic()
        self._bucket = max(self._bucket - (now - self._leaked_at) * PER_SECOND, 0)
        self._leaked_at, is_full = now, self._bucket >= BURST
        self._bucket, self.times_limited = (
            self._bucket + (not is_full),
            self.times_limited + is_full,
        )
        return is_full

    def _call(self, method, given):
        methods = {
            "batch": (None, self._batch),
            "scope": (None, lambda given: {"result": self.scopes}),
            "user.admin": (None, lambda given: {"result": self.is_admin}),
            "user.get": ({"user", "user_basic", "user_brief"}, self._get_users),
            "user.update": ({"user"}, self._update_user),
            "crm.item.list": ({"crm"}, self._list_items),
            "crm.item.update": ({"crm"}, self._update_item),
        }
        if (method := method.lower()) not in methods:
            raise PortalError(404, "ERROR_METHOD_NOT_FOUND")
        scopes, handle = methods[method]
        if scopes and scopes.isdisjoint(self.scopes):
            raise PortalError(403, "insufficient_scope")
        return handle(given)

    def _batch(self, given):
        done = {name: {} for name in ("result", "result_error", "result_total", "result_next")}
        commands = given["cmd"] if isinstance(given["cmd"], dict) else dict(enumerate(given["cmd"]))
        for number, (key, line) in enumerate(commands.items()):
            method, _mark, query = line.partition("?")
            try:
                if method == "batch":
                    raise PortalError(400, "ERROR_BATCH_METHOD_NOT_ALLOWED")
                if number >= BATCH:
                    raise PortalError(400, "ERROR_BATCH_LENGTH_EXCEEDED")
                answer = self._call(method, _nested(query, done["result"]))
            except PortalError as error:
                done["result_error"][str(key)] = error.body
                if given.get("halt"):
                    break
            else:
                for name, value in answer.items():
                    done[name if name == "result" else f"result_{name}"][str(key)] = value
        times = dict.fromkeys(done["result"], _TIME)
        return {
            "result": {name: part or [] for name, part in (done | {"result_time": times}).items()}
        }

    def _get_users(self, given):
        wanted = given.get("FILTER") or given.get("filter") or {}
        answer = _page(self.users.values(), wanted, given)
        hidden = () if {"user", "user_basic"} & set(self.scopes) else _CONTACTS
        shown = [{k: v for k, v in user.items() if k not in hidden} for user in answer["result"]]
        return answer | {"result": shown}

    def _update_user(self, given):
        if not self.is_admin or str(given["ID"]) not in self.users:
            raise PortalError(400, "ERROR_CORE", "access_denied")
        self.switch(str(given["ID"]), given["ACTIVE"] in ("Y", True))
        return {"result": True}

    def _list_items(self, given):
        items = self.items[int(given["entityTypeId"])].values()
        if {key.lstrip("=>@") for key in given.get("filter", {})} - _FILTERED_BY:
            raise PortalError(400, "INVALID_ARG_VALUE")
        items = [each for each in items if self.is_admin or each["assignedById"] == 1]
        order = {name.lower(): way.upper() for name, way in given.get("order", {}).items()}
        if order.get("id") != "ASC":  # No order is promised.
            items.reverse()
        answer = _page(items, given.get("filter", {}), given)
        return answer | {"result": {"items": answer["result"]}}

    def _update_item(self, given):
        if self.updates_left <= 0:
            raise PortalError(429, "OPERATION_TIME_LIMIT")
        if (item := self.items[int(given["entityTypeId"])].get(int(given["id"]))) is None:
            raise PortalError(400, "NOT_FOUND")
        if item["id"] in self.locked_items:
            raise PortalError(400, "ACCESS_DENIED")
        time.sleep(self.seconds_to_update)
        if time.monotonic() > self._broken_off_at:
            raise TimeoutError
        item["assignedById"] = int(given["fields"]["assignedById"])
        self.updates[item["id"]] += 1
        self.updates_left -= 1
        return {"result": {"item": dict(item)}}


def _page(rows, wanted, given):
    """A `start` of -1 counts nothing."""
    for key, value in wanted.items():
        prefix, name = re.fullmatch(r"(\W*)(\w+)", key).groups()
        if prefix == "@":
            ids = set(map(str, _values(value)))
            rows = [row for row in rows if str(row.get(name)) in ids]
        else:
            rows = [row for row in rows if _TESTS[prefix](row.get(name), value)]
    start, fields = int(given.get("start", 0)), _values(given.get("select") or ["*"])
    page = list(rows)[max(start, 0) :][:PAGE]
    page = [{k: v for k, v in row.items() if k in fields or "*" in fields} for row in page]
    more = {"next": start + PAGE} if 0 <= start < len(rows) - PAGE else {}
    return {"result": page, "total": len(rows) if start >= 0 else 0, **more}


def _nested(query, results):
    """A query string as PHP reads it, with each `$result[…]` put in."""
    found = {}
    for name, value in parse_qsl(query):
        *path, last = re.findall(r"[^\[\]]+", name)
        place = found
        for key in path:
            place = place.setdefault(key, {})
        place[last] = _resolved(value, results) if value.startswith("$result") else value
    return found


def _resolved(reference, found):
    try:
        for key in re.findall(r"\[(.*?)\]", reference):
            found = found[int(key) if isinstance(found, list) else key]
    except LookupError:
        return ""
    return found


def _values(given):
    return list(given.values() if isinstance(given, dict) else given)


def _integer(given):
    return int(given) if str(given).isdecimal() else 0
