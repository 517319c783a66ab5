"""One table of requests, sent through each sample proxy to a service behind it."""

import json
from contextlib import closing
from http.client import HTTPConnection

import pytest

from memberships.models import Company, User
from tests.support import factories as make
from tests.support.api import Api
from tests.support.outside.server import Outside
from tests.support.proxies import start_sample
from tests.support.stack import ONE_PROCESS

LISTINGS, MEMBER = "/agencies/{companyExternalId}/listings", "identity.agency.member"
SETTINGS = {
    "PIN_PERMISSIONS": '{"listings.publish": ["agent"], "listings.delete": ["agency_head"]}',
    "PIN_ROUTES": json.dumps(
        [
            {"path": LISTINGS, "methods": ["POST"], "permission": "listings.publish"},
            {"path": LISTINGS, "methods": ["DELETE"], "permission": "listings.delete"},
            {"path": "/agencies/{companyExternalId}", "permission": MEMBER},
            {"path": "/profile", "permission": "identity.signed-in"},
        ]
    ),
}
TOLD = "User-Id User-External-Id Company-Id Company-External-Id Office-Id Roles".split()  # noqa: SIM905
FORGED = [(f"X-{name}", "forged") for name in TOLD]
PREFLIGHT = [("Origin", "https://app.example.com"), ("Access-Control-Request-Method", "POST")]
MISLEADING = [
    (name, "forged")
    for name in ("X_User_Id", "X-Company.External.Id", "X-Original-URL", "X-HTTP-Method-Override")
]
ELSEWHERE = [("X-Forwarded-Uri", "/agencies/A/listings"), ("X-Forwarded-Method", "POST")]


class Service(Outside):
    def answer(self, request):
        told = [",".join(request.headers.get_all(f"X-{name}", [])) for name in TOLD]
        return 200, [request.path, *told]


@pytest.mark.parametrize("name", ["nginx", "caddy", "traefik"])
def test_each_request_reaches_the_service_as_its_caller_or_not_at_all(
    processes, tmp_path, agency, agent, name
):
    posted, other = make.hire(agency, card={"office": "Центр"}), make.AgencyFactory()
    User.objects.filter(id=agent.id).update(external_id="агент 1")
    for each, external_id in [(agency, "A"), (other, "B")]:
        Company.objects.filter(id=each.id).update(external_id=external_id)
    who = [str(agent.id), "%D0%B0%D0%B3%D0%B5%D0%BD%D1%82%201"]
    in_agency, nobody = [*who, str(agency.id), "A", "", "agent"], [""] * 6
    in_office = [str(posted.id), "", str(agency.id), "A", str(agency.offices.get().id), "agent"]
    table = [
        (agent, "POST /agencies/A/listings?to=/../&companyId=x", [], in_agency),
        (posted, "GET /agencies/A/listings/5", [], in_office),
        (agent, "POST /agencies/A/listings", FORGED, in_agency),
        (agent, "GET /profile", FORGED, [*who, "", "", "", ""]),
        (None, "OPTIONS /agencies/A/listings", PREFLIGHT + FORGED + MISLEADING, nobody),
        (None, "OPTIONS /agencies/A", [("Access-Control-Request-Method", "")], 401),
        (posted, "GET /agencies/A", [("Connection", "X-Office-Id, X-Roles")], in_office),
        (agent, "POST /agencies/A/listings/5?%5Fmethod=DELETE", [], 403),
        (None, "OPTIONS /agencies/A/listings", FORGED, 401),
        (None, "POST /agencies/A/listings", PREFLIGHT + FORGED, 401),
        (agent, "POST /agencies/B/listings", [], 403),
        (agent, "POST /agencies/B/listings", ELSEWHERE, 403),
        (agent, "DELETE /agencies/A/listings/5", ELSEWHERE, 403),
        (agent, "DELETE /agencies/A/Listings/5", [], 403),
        (agent, "DELETE /agencies/A/%6cistings/5", [], 403),
        (agent, "DELETE /agencies/A//listings/5", [], 403),
        (agent, "GET /profiles", [], 403),
    ]
    dots = ["../../", "..%2F..%2F", "%2e%2E/.%2e/", "..;/..;/", "..%5C..%5C", "%252e%252e/"]

    def send(user, line, headers):
        """The path goes as it is, where other clients would resolve its dots."""
        with closing(HTTPConnection(proxy)) as connection:
            connection.putrequest(*line.split())
            for header in headers + (
                [("Authorization", f"Bearer {Api(user).token}")] if user else []
            ):
                connection.putheader(*header)
            connection.endheaders()
            answer = connection.getresponse()
            return json.load(answer) if answer.status == 200 else answer.status

    with Service() as service:
        web = processes.serve(*ONE_PROCESS, **SETTINGS)
        proxy = start_sample(name, processes, tmp_path, web.url[7:], service.address)

        for user, line, headers, right in table:
            right = right if isinstance(right, int) else [line.split()[1], *right]
            assert send(user, line, headers) == right, line
        for each in dots:
            assert send(agent, f"POST /agencies/A/listings/{each}B/listings", []) in (400, 403)
            # Traefik resolves plain dots itself, for PIN and for the service alike.
            resolved = ["/agencies/A/listings", *in_agency]
            assert send(agent, f"POST /agencies/B/listings/{each}A/listings", []) in (
                400,
                403,
                resolved,
            )
        for header in [*MISLEADING, ("X-Forwarded-Uri", "/forged")]:
            assert send(agent, "GET /profile", [header]) in (403, ["/profile", *who, *[""] * 4])

    assert not [each for each in service.requests if "forged" in str(each.headers)]
