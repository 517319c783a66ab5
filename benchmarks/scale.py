"""The same requests on a platform, and an agency, that have grown tenfold."""

import statistics
import time
from urllib.parse import quote, urlsplit

from django.test import Client

from benchmarks import common, transitions
from outbox import db
from tests.factories import AgencyFactory
from tests.support import servers as database
from tests.support.stack import Http, with_token

SMALL, LARGE, REQUESTS = 20_000, 200_000, 30

# Each agent has four past memberships and an Active one. A tenth of them all are in the measured
# agency, and the rest in agencies of about 500. Four share a surname; one in 20, a first name.
_GROW = """
    CREATE TEMP TABLE grown ON COMMIT DROP AS
    SELECT n, md5('agent' || n)::uuid AS agent, period,
        now() - (5 - period) * interval '300 days' - random() * interval '90 days' AS joined_at,
        CASE WHEN (n / 7 + period) %% 10 = 0 THEN %(agency)s::uuid
            ELSE md5('agency' || (n / 100 * 100 + period * 20))::uuid END AS company
    FROM generate_series(%(first)s, %(last)s) n, generate_series(0, 4) period;

    INSERT INTO companies (id, name, type)
    SELECT DISTINCT company, 'Agency', 'Agency' FROM grown ON CONFLICT DO NOTHING;
    INSERT INTO users (id, password, phone, full_name, type, company_id, version, access_version)
    SELECT agent, '!', '+7995' || lpad(n::text, 7, '0'), concat(
        translate(left(md5((n / 4)::text), 7), '0123456789abcdef', 'абвгдежзиклмнопр'), 'ов ',
        (%(names)s::text[])[1 + n / 3 %% 20]
    ), 'Agent', company, 1, 1 FROM grown WHERE period = 4;
    INSERT INTO role_assignments (user_id, role, scope, company_id)
    SELECT agent, 'agent', 'Organization', company FROM grown WHERE period = 4;
    INSERT INTO agent_memberships (id, agent_user_id, company_id, status, leave_reason, joined_at,
        left_at, created_at, updated_at, version)
    SELECT gen_random_uuid(), agent, company, CASE period WHEN 4 THEN 'Active' ELSE 'Left' END,
        CASE WHEN period < 4 THEN 'SelfLeave' END, joined_at,
        CASE WHEN period < 4 THEN joined_at + interval '200 days' END, now(), now(), 1
    FROM grown ORDER BY joined_at
"""
_NAMES = "Анна Пётр Мария Илья Ольга Артём Вера Олег Нина Иван"
_NAMES += " Зоя Юрий Алла Глеб Инна Лев Яна Марк Ева Ким"


def measure(servers):
    agency = AgencyFactory()
    head, client = with_token(agency.head), Client()
    client.force_login(head, "django.contrib.auth.backends.ModelBackend")
    cookie, times = f"sessionid={client.session.session_key}", []
    for first, last in [(1, SMALL), (SMALL + 1, LARGE)]:
        with database.triggers_off():
            database.script(
                _GROW, {"agency": agency.id, "first": first, "last": last, "names": _NAMES.split()}
            )
            database.give_cards()
        db.query("VACUUM ANALYZE")
        db.query("CHECKPOINT")
        with servers.processes() as processes:
            times.append(_requests(Http(processes.serve().url), agency, cookie, f"{last:,} agents"))
    ratios = {name: times[1][name] / times[0][name] for name in times[0]}
    common.report("ratios", ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items()))
    return {"scale_10x": max(ratios.values())}


def _requests(http, agency, cookie, size):
    roster = f"/api/v1/companies/{agency.id}/agents"

    def get(path):
        answer = http.send("GET", path, agency.head.token, Cookie=cookie)
        if answer.status != 200 or b'"results":[]' in answer.data:
            raise AssertionError(f"{path}: {answer.status} {answer.data[:200]}")
        return answer

    def timed(path):
        def once():
            started = time.perf_counter()
            get(path)
            return 1000 * (time.perf_counter() - started)

        return lambda: statistics.median(once() for _ in range(REQUESTS))

    [(count, name, phone)] = db.query(
        "SELECT count(*) OVER (), full_name, phone FROM agent_memberships m"
        " JOIN users ON users.id = agent_user_id WHERE m.company_id = %s"
        " AND phone < '+7996' ORDER BY phone DESC OFFSET 500 LIMIT 1",
        [agency.id],
    )
    deep = f"{roster}?limit=200"
    for _ in range(count * 9 // 10 // 200):
        deep = f"{roster}?{urlsplit(get(deep).json()['next']).query}"
    runs = {
        "transition": lambda: transitions.over_http(http, agency),
        "first page": timed(roster),
        "deep page": timed(deep.replace("limit=200", "limit=50")),
        "search by surname": timed(f"{roster}?search={quote(name.split()[0])}"),
        "search by first name": timed(f"{roster}?search={quote('мария')}"),
        "search by phone": timed(f"{roster}?search=8{phone[2:]}"),
        "admin roster": timed("/admin/memberships/membership/"),
    }
    print(size)
    return common.medians_of_three("ms", runs)
