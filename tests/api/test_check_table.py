"""One table of callers and states, asked of both applications in real processes."""

import json
from datetime import timedelta

import pytest

from memberships.auth import agency_keys, credentials, tokens
from memberships.models import Company, OidcLink, Pause
from memberships.operations import accounts, leave, managers
from outbox import db
from tests.support.api import Api
from tests.support.factories import (
    AgencyFactory,
    UserFactory,
    dismiss,
    hire,
    office_manager,
    pause,
    promote,
    reach_the_moment,
    schedule,
)
from tests.support.issuer import Issuer
from tests.support.second_factor import enrolled
from tests.support.stack import Http

CHECK = "/api/v1/access/check"
IN_AGENCY = ["chessboard.book", "identity.users.manage", "identity.managers.manage"]

# On the platform at large; then in the agency: book, manage agents, manage managers; then X-Roles.
RIGHT = {
    "head": (204, 204, 204, 204, "agency_head"),
    "office manager": (204, 204, 204, 403, "agency_admin"),
    "agent": (204, 204, 403, 403, "agent"),
    "agent and head": (204, 204, 204, 204, "agency_head,agent"),
    "paused": (204, 403, 403, 403, None),
    "paused until a moment ago": (204, 204, 403, 403, "agent"),
    "terminated": (204, 403, 403, 403, None),
    "left": (204, 403, 403, 403, None),
    "due tomorrow": (204, 204, 403, 403, "agent"),
    "overdue": (204, 403, 403, 403, None),
    "removed manager": (403, 403, 403, 403, None),
    "another agency's head": (204, 403, 403, 403, None),
    "investor": (204, 403, 403, 403, None),
    "no role": (403, 403, 403, 403, None),
    "operator": (403, 403, 403, 403, None),
    "platform key": (403, 403, 403, 403, None),
    "reading key": (403, 403, 403, 403, None),
    "agency key": (403, 403, 403, 403, None),
    "blocked": (401, 401, 401, 401, None),
    "signed out": (401, 401, 401, 401, None),
    "signed out everywhere": (401, 401, 401, 401, None),
    "refresh token": (401, 401, 401, 401, None),
    "bad token": (401, 401, 401, 401, None),
    "no token": (401, 401, 401, 401, None),
    "strict: head with one factor": (204, 403, 403, 403, None),
    "strict: agent and head with one factor": (204, 204, 403, 403, "agent"),
    "strict: head with two": (204, 204, 204, 204, "agency_head"),
    "issuer: agent": (204, 204, 403, 403, "agent"),
    "issuer: not linked yet": (204, 204, 403, 403, "agent"),
    "issuer: terminated": (204, 403, 403, 403, None),
    "issuer: blocked": (401, 401, 401, 401, None),
    "issuer: signed out everywhere": (401, 401, 401, 401, None),
    "issuer: expired": (401, 401, 401, 401, None),
    "issuer: for another audience": (401, 401, 401, 401, None),
    "issuer: an ID token": (401, 401, 401, 401, None),
    "issuer: without the factor that they have": (401, 401, 401, 401, None),
    "strict: issuer: one factor": (204, 403, 403, 403, None),
    "strict: issuer: two factors": (204, 204, 204, 204, "agency_head"),
}


@pytest.fixture
def issuer():
    with Issuer() as running:
        yield running


def cast(agency, strict, operator, issuer):
    """Each caller's token, and the step that puts them in their states."""
    head, names = agency.head, "agent both paused back gone left due overdue blocked out all new"
    of = {name: hire(agency) for name in names.split()}
    removed, careful = office_manager(agency), office_manager(strict, "agency_head")
    promote(agency, of["both"]), promote(strict, strict_both := hire(strict)), enrolled(careful)
    for user in (*(of[n] for n in ("agent", "gone", "blocked", "all")), careful, strict.head):
        OidcLink.objects.create(user=user, issuer=issuer.url, subject=str(user.id))
    pair = tokens.issue(of["out"])
    people = {
        "head": head,
        "office manager": office_manager(agency),
        "agent": of["agent"],
        "agent and head": of["both"],
        "paused": of["paused"],
        "paused until a moment ago": of["back"],
        "terminated": of["gone"],
        "left": of["left"],
        "due tomorrow": of["due"],
        "overdue": of["overdue"],
        "removed manager": removed,
        "another agency's head": strict.head,
        "investor": UserFactory(user_type="Investor"),
        "no role": UserFactory(user_type="Employee"),
        "operator": operator,
        "blocked": of["blocked"],
        "signed out everywhere": of["all"],
        "strict: head with one factor": strict.head,
        "strict: agent and head with one factor": strict_both,
        "strict: head with two": careful,
    }
    key = agency_keys.issue(actor=head, company_id=agency.id, name="1C", can_write=True)[1]
    held = {name: Api(user).token for name, user in people.items()} | {
        "platform key": credentials.issue_credential(name="a", can_write=True),
        "reading key": credentials.issue_credential(name="b"),
        "agency key": key,
        "signed out": pair["access"],
        "refresh token": tokens.issue(head)["refresh"],
        "bad token": "nonsense",
        "no token": None,
        "issuer: agent": issuer.token(of["agent"]),
        "issuer: not linked yet": issuer.token(of["new"]),
        "issuer: terminated": issuer.token(of["gone"]),
        "issuer: blocked": issuer.token(of["blocked"]),
        "issuer: signed out everywhere": issuer.token(of["all"]),
        "issuer: expired": issuer.token(of["agent"], exp=1),
        "issuer: for another audience": issuer.token(of["agent"], aud="other"),
        "issuer: an ID token": issuer.token(of["agent"], typ="ID"),
        "issuer: without the factor that they have": issuer.token(careful),
        "strict: issuer: one factor": issuer.token(strict.head),
        "strict: issuer: two factors": issuer.token(strict.head, amr=["pwd", "otp"]),
    }

    def take_effect():
        pause(agency, of["paused"]), pause(agency, of["back"], until=db.now() + timedelta(1))
        Pause.objects.filter(user=of["back"]).update(until=db.now())
        dismiss(agency, of["gone"]), leave.leave_agency(actor=of["left"])
        schedule(agency, of["overdue"]), reach_the_moment(), schedule(agency, of["due"])
        managers.remove_manager(actor=head, company_id=agency.id, user_id=removed.id)
        accounts.block_user(actor=operator, user_id=of["blocked"].id)
        tokens.revoke(pair["refresh"]), accounts.sign_out_everywhere(actor=of["all"])
        Company.objects.filter(id=strict.id).update(requires_second_factor=True)

    return held, take_effect


@pytest.mark.parametrize("server", ["serve", "serve_by_wsgi"])
def test_each_caller_gets_the_right_answer(processes, agency, operator, issuer, server):
    held, take_effect = cast(agency, strict := AgencyFactory(), operator, issuer)
    web = getattr(processes, server)(**issuer.settings)
    http = Http(web.url)

    def row(name):
        where = strict if name.startswith("strict") else agency
        asked = ["catalog.view", *(f"{each}&companyId={where.id}" for each in IN_AGENCY)]
        answers = [http.send("GET", f"{CHECK}?permission={each}", held[name]) for each in asked]
        return *(answer.status for answer in answers), answers[1].headers.get("X-Roles")

    for name in RIGHT.keys() - {"issuer: not linked yet"}:
        row(name)  # Whatever a process remembers, it now does.
    take_effect()

    assert {name: row(name) for name in held} == RIGHT
    if server == "serve":  # Django logs a yes: one made a link, and five recorded sessions.
        logged = [json.loads(line).get("status") for line in web.log.read_text().splitlines()]
        assert logged.count(204) == 1 + 5
        assert 401 in logged
        assert 403 in logged
