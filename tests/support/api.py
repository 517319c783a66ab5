from django.test import Client

from memberships.auth import tokens


class Api:
    """A REST client. A path with no leading slash is under /api/v1."""

    def __init__(self, user=None, token=None):
        self.token = token or (user and tokens.issue(user)["access"])

    def call(self, method, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if self.token:
            headers.setdefault("Authorization", f"Bearer {self.token}")
        url = path if path.startswith(("/", "http")) else f"/api/v1/{path}"
        send = getattr(Client(), method.lower())
        if method == "GET":
            return send(url, body or None, headers=headers)
        return send(url, "" if body is None else body, "application/json", headers=headers)

    def get(self, path, query=None, **headers):
        return self.call("GET", path, query, **headers)

    def patch(self, path, body=None, **headers):
        return self.call("PATCH", path, body, **headers)

    def post(self, path, body=None, **headers):
        return self.call("POST", path, body, **headers)

    def results(self, path, **query):
        return ok(self.get(path, query))["results"]

    def upload(self, path, file, headers=None, **fields):
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        return Client().post(f"/api/v1/{path}", {"file": file, **fields}, headers=headers)


def ok(response, status=200):
    assert response.status_code == status, response.content
    return response.json() if response.content else None


def refused(response):
    """The status and code of a well-formed problem."""
    assert response["Content-Type"] == "application/problem+json", response.content
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["code"]
