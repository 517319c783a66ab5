"""Which permission a forwarded request needs, and what a proxy may pass on to either route."""

import json
from contextlib import closing
from http.client import HTTPConnection
from uuid import UUID

import pytest
from django.core.exceptions import ImproperlyConfigured

from memberships import access
from memberships.errors import PermissionDenied
from tests.support.api import Api
from tests.support.stack import ONE_PROCESS

MEMBER, MANAGE, SIGNED_IN = "identity.agency.member", "identity.users.manage", "identity.signed-in"
ID = UUID(int=0xABCDEF)
ROUTES = [
    {"path": "/a/{companyExternalId}/staff", "methods": ["get", "POST"], "permission": MANAGE},
    {"path": "/a/{companyExternalId}", "permission": MEMBER},
    {"path": "/v1.0/{companyId}/", "permission": MEMBER},
    {"path": "/v1.1/отчёты", "permission": SIGNED_IN},
]


@pytest.fixture
def routes(settings):
    settings.PIN_ROUTES = json.dumps(ROUTES)


@pytest.mark.parametrize(
    ("line", "right"),
    [
        ("POST /a/7/staff", (MANAGE, None, "7")),
        ("HEAD /a/7/staff/5/?x=/../", (MANAGE, None, "7")),
        ("post /a/7/%73taff", (MANAGE, None, "7")),
        ("DELETE /a/7/staff", (MEMBER, None, "7")),
        ("GET /a/7/staffing", (MEMBER, None, "7")),
        ("GET /a/A%20b.c/files/x/a%2Fb..c;v=1/50%25", (MEMBER, None, "A b.c")),
        (f"GET /v1.0/{str(ID).upper()}", (MEMBER, ID, None)),
        ("GET /v1.1/%D0%BE%D1%82%D1%87%D1%91%D1%82%D1%8B", (SIGNED_IN, None, None)),
    ],
)
def test_the_first_route_that_matches_whole_segments_decides(routes, line, right):
    assert access.question_for(*line.split()) == right


@pytest.mark.parametrize(
    "uri",
    [
        *("", "/", "/a", "/a/", "/b/7", "a/7", "http://x/a/7", "/v1.0/7", "//a/7"),
        *(f"/a/7/x/y/{dots}/8" for dots in ("..", ".", "%2e%2E", "%252e%252e", "..;x", "..%20")),
        *(f"/a/7/x/y/{dots}/8" for dots in ("%c0%ae%c0%ae", "%u002e%u002e", "%EF%BC%8E%EF%BC%8E")),
        *(f"/a/7/x/y/{dots}8" for dots in ("..%2f", "..\\", "z%5C..%5C", "..%00/", ".%09./")),
        *(f"/a/7/{word}" for word in ("Staff", "staff;x", "staff.json", "staff%20", "%2573taff")),
        *(f"/a/7/{word}" for word in ("/staff", ";x/staff", "staff%2F5", "staff#", "staff%3F")),
        *("/a/7%2Fstaff", "/a/7/%C5%BFtaff", "/a/7/%25252525252e"),
    ],
)
def test_a_path_that_matches_nothing_or_could_be_read_another_way_is_refused(routes, uri):
    with pytest.raises(PermissionDenied):
        access.question_for("GET", uri)


@pytest.mark.parametrize(
    ("route", "cause"),
    [
        ({"path": "a"}, "must begin with /"),
        ({"path": "/a/*"}, "only plain words"),
        ({"path": "/{companyId}/{companyExternalId}"}, "only plain words"),
        ({"methods": []}, "leave that out"),
        ({"method": "GET"}, "unknown field `method`"),
        ({"permission": "listings.publish"}, "PIN_PERMISSIONS does not declare"),
        ({"permission": MEMBER}, "names none"),
    ],
)
def test_a_route_that_cannot_work_stops_the_start(settings, route, cause):
    settings.PIN_ROUTES = json.dumps([{"path": "/a", "permission": SIGNED_IN} | route])
    with pytest.raises(ImproperlyConfigured, match=cause):
        access.check_routes()


@pytest.mark.parametrize("server", ["serve", "serve_by_wsgi"])
def test_both_routes_answer_any_method_alike(processes, agency, agent, server):
    origin, check = "https://app.example.com", f"check?companyId={agency.id}&permission="
    arguments, token = ONE_PROCESS if server == "serve" else (), Api(agent).token
    web = getattr(processes, server)(
        *arguments, PIN_ROUTES=json.dumps(ROUTES), PIN_CORS_ORIGINS=origin
    )
    bearer, method = ("Authorization", f"Bearer {token}"), ("X-Forwarded-Method", "PUT")
    own, other = (("X-Forwarded-Uri", f"/v1.0/{id_}/x") for id_ in (agency.id, ID))
    preflight = [
        ("Access-Control-Request-Method", "GET"),
        ("Access-Control-Request-Headers", "authorization"),
    ]

    def status(verb, route, *headers):
        with closing(HTTPConnection(web.url[7:], timeout=20)) as connection:
            connection.putrequest(verb, f"/api/v1/access/{route}", skip_host=True)
            for header in [("Host", "upstream"), ("Content-Length", "2"), *headers]:
                connection.putheader(*header)
            connection.endheaders(b"{x")
            return connection.getresponse().status

    for verb in ("GET", "HEAD", "POST", "DELETE", "OPTIONS", "PROPFIND"):
        assert [
            status(verb, check + MEMBER, bearer),
            status(verb, "forward?a=1&a=2", bearer, method, own, ("Origin", origin)),
            status(verb, check + MANAGE, bearer),
            status(verb, "forward", bearer, method, other),
            status(verb, "forward", bearer, own),
            status(verb, check + MEMBER, ("Origin", "https://other.example.com"), *preflight),
            status(verb, "forward", method, own, ("Origin", origin), *preflight),
        ] == [204, 204, 403, 403, 403, 401, 401], verb
    assert status("OPTIONS", check + MEMBER, ("Origin", origin), *preflight) == 200
    assert status("GET", "forward", bearer, method, own, ("X-HTTP-Method-Override", "PUT")) == 403
    if server == "serve":
        assert status("GET", "forward", bearer, method, own, ("X_Roles", "agency_head")) == 403
        assert status("GET", "forward", bearer, method, own, other) == 403
        logged = [json.loads(line).get("status") for line in web.log.read_text().splitlines()]
        assert 204 not in logged  # Django logs a yes, so none of them reached it.
