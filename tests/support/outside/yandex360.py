"""A stand-in for Yandex 360's directory, after the API's reference."""

import re
from itertools import count
from urllib.parse import parse_qs, urlsplit

from tests.support.outside.server import Outside

READ, WRITE = "directory:read_users", "directory:write_users"
SESSIONS = "ya360_security:domain_sessions_write"


class Yandex360(Outside):
    refusal = 403, {"code": 7, "message": "Forbidden", "details": []}
    rate_limit = 429, {"code": 8, "message": "Too many requests"}, ("Retry-After", "120")
    success = 200, {}

    def __init__(self, **options):
        super().__init__(**options)
        self.users, self.signed_out, self.rights = {}, [], {READ, WRITE, SESSIONS}
        self.secret, self._ids = "y0_token", count(1130000000000001)
        url = f"{self.origin}/directory/v1/org/77"
        self.connection = {"kind": "Yandex360", "url": url, "secret": self.secret}

    def add(self, email, name="", *, is_admin=False):
        last, _space, first = name.partition(" ")
        id_ = str(next(self._ids))
        self.users[id_] = {
            "id": id_,
            "nickname": email.partition("@")[0],
            "email": email,
            "name": {"first": first, "last": last, "middle": ""},
            "contacts": [{"type": "email", "value": email, "main": True}],
            **{"isEnabled": True, "isDismissed": False, "isAdmin": is_admin, "isRobot": False},
        }
        return id_

    def is_active(self, id_):
        return self.users[id_]["isEnabled"]

    def switch(self, id_, is_active):
        self.users[id_]["isEnabled"] = is_active

    def is_change(self, request):
        return request.method == "PATCH" and not request.path.endswith("/users/0")

    def answer(self, request):
        if request.headers["Authorization"] != f"OAuth {self.secret}":
            return 401, {"code": 16, "message": "Unauthorized"}
        url = urlsplit(request.path)
        for pattern, right, handle in [
            (r"GET /directory/v1/org/77/users()", READ, self._list),
            (r"GET /directory/v1/org/77/users/(\d+)", READ, lambda user, request: user),
            (r"PATCH /directory/v1/org/77/users/(\d+)", WRITE, self._change),
            (
                r"PUT /security/v1/org/77/domain_sessions/users/(\d+)/logout",
                SESSIONS,
                self._log_out,
            ),
        ]:
            if found := re.fullmatch(pattern, f"{request.method} {url.path}"):
                if right not in self.rights:
                    return self.refusal
                if not found[1] or found[1] in self.users:
                    return 200, handle(self.users.get(found[1]), request)
        return 404, {"code": 5, "message": "Not Found"}

    def _list(self, _user, request):
        asked = {name: int(v[0]) for name, v in parse_qs(urlsplit(request.path).query).items()}
        page, size, total = (
            asked.get("page", 1),
            min(asked.get("perPage", 10), 1000),
            len(self.users),
        )
        users = list(self.users.values())[(page - 1) * size : page * size]
        return {
            "users": users,
            "page": page,
            "pages": -(-total // size),
            "perPage": size,
            "total": total,
        }

    def _change(self, user, request):
        user.update(request.json)
        return user

    def _log_out(self, user, request):
        self.signed_out.append(user["id"])
        return {}
