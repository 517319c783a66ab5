"""Real SCIM servers. PIN calls them through a front, so that a test can make them misbehave."""

from uuid import uuid4

import urllib3

from tests.support.outside.server import Outside

_ERROR = {"schemas": ["urn:ietf:params:scim:api:messages:2.0:Error"]}


class _Front(Outside):
    refusal = 403, {**_ERROR, "status": "403"}
    rate_limit = 429, {**_ERROR, "status": "429"}, ("Retry-After", "120")
    success = 204, b""

    def is_change(self, request):
        return request.method in ("PATCH", "PUT") and not request.path.endswith("000000000000")

    def answer(self, request):
        headers = {k: v for k, v in request.headers.items() if k != "Host"}
        address = self.behind + request.path
        answer = urllib3.request(request.method, address, body=request.body, headers=headers)
        return answer.status, answer.data


class Scim2Server(_Front):
    def __init__(self, server):
        super().__init__()
        self._server, self._tenant = server, f"t{uuid4().hex}"
        self.behind = f"http://127.0.0.1:{server.port}"
        url = server.url(self._tenant).replace(self.behind, self.origin)
        self.connection = {"kind": "Scim", "url": url, "secret": server.token}

    def add(self, email, name="", **more):
        return self._server.add_user(self._tenant, email, name, emails=[{"value": email}], **more)

    def user(self, id_):
        return self._server.call(self._tenant, "GET", f"Users/{id_}")

    def is_active(self, id_):
        return self.user(id_)["active"]

    def switch(self, id_, is_active):
        self._server.call(
            self._tenant, "PUT", f"Users/{id_}", self.user(id_) | {"active": is_active}
        )

    def delete(self, id_):
        self._server.call(self._tenant, "DELETE", f"Users/{id_}")


class KeycloakScim(_Front):
    """It is called with a client's id and secret."""

    def __init__(self, server):
        super().__init__()
        self._server, self._realm, self.behind = server, uuid4().hex, server.url
        path = f"/realms/{self._realm}"
        audience = {
            "name": "audience",
            "protocol": "openid-connect",
            "protocolMapper": "oidc-audience-mapper",
            "config": {
                "included.custom.audience": f"{server.url}{path}/scim/v2",
                "access.token.claim": "true",
            },
        }
        client = {"clientId": "pin", "secret": "a secret+", "serviceAccountsEnabled": True}
        account = {"username": "service-account-pin", "serviceAccountClientId": "pin"}
        account |= {"enabled": True, "clientRoles": {"realm-management": ["manage-users"]}}
        realm = {"realm": self._realm, "enabled": True, "scimApiEnabled": True, "users": [account]}
        server.admin("POST", "", realm | {"clients": [client | {"protocolMappers": [audience]}]})
        self.connection = {
            "kind": "Scim",
            "url": f"{self.origin}{path}/scim/v2",
            "secret": client["secret"],
            "client_id": "pin",
            "token_url": f"{self.origin}{path}/protocol/openid-connect/token",
        }

    def add(self, email, name="Без Имени"):
        return self.add_all([email], name)[0]

    def add_all(self, emails, name="Без Имени"):
        last, _space, first = name.partition(" ")
        users = [
            {"id": str(uuid4()), "username": email, "email": email, "enabled": True}
            | {"firstName": first, "lastName": last}
            for email in emails
        ]
        self._server.admin("POST", f"/{self._realm}/partialImport", {"users": users})
        return [user["id"] for user in users]

    def is_active(self, id_):
        return self._server.admin("GET", f"/{self._realm}/users/{id_}")["enabled"]

    def switch(self, id_, is_active):
        self._server.admin("PUT", f"/{self._realm}/users/{id_}", {"enabled": is_active})
