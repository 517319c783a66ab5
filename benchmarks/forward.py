"""`/access/forward` beside `/access/check`, and many checks in one call."""

import json
import time
from functools import partial

from benchmarks import grown, wrk
from benchmarks.rounds import report, take_turns
from memberships.access import MEMBER
from memberships.api.access import CHECK_PATH, FORWARD_PATH, MOST_CHECKS
from memberships.auth.credentials import issue_credential
from memberships.models import User
from outbox import db
from tests.support.factories import AgencyFactory
from tests.support.stack import Http, with_token

ASKING = 1000
ROUTES = [
    {"path": f"/agencies/{{companyExternalId}}/{word}", "permission": MEMBER}
    for word in ("clients", "deals", "leads", "reports", "listings")
]


def measure(servers):
    grown.grow(AgencyFactory(), 1, MOST_CHECKS)
    for table in ("users", "companies"):
        db.query(f"UPDATE {table} SET external_id = md5(id::text)")
    db.query("VACUUM ANALYZE")
    people = list(User.objects.exclude(company=None).select_related("company"))
    asking = [(f"Bearer {with_token(u).token}", u.company.external_id) for u in people[:ASKING]]
    query = f"?permission={MEMBER}&companyExternalId="
    checks = [("GET", CHECK_PATH + query + agency, bearer, "") for bearer, agency in asking]
    forwarded = [
        ("GET", FORWARD_PATH, bearer, "", f"/agencies/{agency}/listings/{number}?page=2")
        for number, (bearer, agency) in enumerate(asking * 10)
    ]
    with servers.processes() as processes:
        url = processes.serve(PIN_PREPARED_STATEMENTS="false", PIN_ROUTES=json.dumps(ROUTES)).url
        runs = {
            name: partial(wrk.rate, url, requests, servers.folder, status=204)
            for name, requests in [("check", checks), ("forward", forwarded)]
        }
        check, forward = take_turns("answers/s", runs).values()
        report("the time of forward, against the check's", check / forward)
        send = partial(Http(url).send, "POST", "/api/v1/access/checks", issue_credential(name="b"))
        runs = {
            f"{MOST_CHECKS} checks by {name}": partial(_in_one_call, send, people, ids)
            for name, ids in [("PIN's ids", _by_id), ("external ids", _by_external_id)]
        }
        take_turns("ms", runs)
    return {}


def _by_id(user):
    return {"userId": str(user.id), "companyId": str(user.company_id)}


def _by_external_id(user):
    return {"userExternalId": user.external_id, "companyExternalId": user.company.external_id}


def _in_one_call(send, people, ids):
    body = {"checks": [ids(u) | {"permission": MEMBER} for u in people[:MOST_CHECKS]]}
    started = time.perf_counter()
    answer = send(body)
    elapsed = (time.perf_counter() - started) * 1000
    if answer.json()["results"] != [True] * MOST_CHECKS:
        raise AssertionError("A check got the wrong answer.")
    return elapsed
