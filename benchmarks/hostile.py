"""How long a bystander waits while a stranger at the same address does their worst."""

import multiprocessing
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from urllib.parse import urlsplit
from uuid import uuid4

import urllib3

from benchmarks.rounds import Figure, percentile, report
from memberships.access import MEMBER
from memberships.models import RateWindow
from tests.support.factories import AgencyFactory, UserFactory, hire
from tests.support.gateway import Gateway
from tests.support.sign_in import at_home
from tests.support.stack import Http, with_token

CLIENTS, SLOW_CLIENTS, SECONDS, GATEWAY_SECONDS = 10, 16, 10, 0.3
_CSRF = "a" * 32


def measure(servers):
    agent = with_token(hire(agency := AgencyFactory()))
    bearer = {"Authorization": f"Bearer {agent.token}"}
    watched = {
        "check": (f"/api/v1/access/check?permission={MEMBER}&companyId={agency.id}", bearer),
        "/api/v1/me": ("/api/v1/me", bearer),
        "/me/": ("/me/", {"Cookie": f"sessionid={at_home(agent).session.session_key}"}),
    }
    worst = 0
    with Gateway() as sms, servers.processes() as processes:
        sms.answer = lambda path, body: time.sleep(GATEWAY_SECONDS) or (200, {})
        url = processes.serve(
            DJANGO_SETTINGS_MODULE="pin_identity.settings",  # with the real password hasher
            PIN_SMS_URL=f"json://{sms.address}/{{phone}}",
        ).url
        _watch(url, watched, time.monotonic() + 3)
        for name, load in _loads().items():
            RateWindow.objects.all().delete()
            times, statuses = _under(load, url, watched)
            report(name, ", ".join(f"{each} {p99:.3f} s" for each, p99 in times.items()))
            report("  the stranger's answers", dict(sorted(statuses.items())))
            worst = max(worst, *times.values())
    return {"bystander_under_attack": Figure([worst])}


def _loads():
    """Each is one request, of a connection and a number that is new each time."""
    fresh = with_token(UserFactory(user_type="Investor")).token
    doomed = [with_token(user).token for user in UserFactory.create_batch(400, full_name="e")]
    countries = ["+99890{:07}", "+7701{:07}", "+447400{:06}", "+49151{:08}"]
    items = [{"processId": uuid4(), "successorAgentUserId": uuid4()} for _ in range(5000)]

    def post(http, path, body=None, token=None):
        return http.send("POST", f"/api/v1/{path}", token, body).status

    def change(http, n):
        if n % 3:
            return post(http, f"me/become-{['agent', 'investor'][n % 3 - 1]}", token=fresh)
        return http.send("PATCH", "/api/v1/me", fresh, {"fullName": str(n)}).status

    return {
        "the schema, from cold": lambda http, n: http.send("GET", "/api/schema", None).status,
        "wrong passwords": lambda http, n: post(
            http, "auth/token", {"phone": f"+7994{n:07}", "password": "wrong"}
        ),
        "codes abroad": lambda http, n: post(
            http, "auth/code", {"phone": countries[n % 4].format(n)}
        ),
        "codes at home": lambda http, n: post(http, "auth/code", {"phone": f"+7994{n:07}"}),
        "slow bodies": None,
        "one number to /me/": lambda http, n: _form(http, "/me/", "phone=%2B79941234567"),
        "a profile and a type in a loop": change,
        "erasing accounts named e": lambda http, n: post(http, "me/erase", token=doomed[n % 400]),
        "the longest handover lists": lambda http, n: post(
            http, "me/become-investor", {"handover": items}, fresh
        ),
        "the largest forms": lambda http, n: _form(http, "/me/account/phone/", "x=" + "a." * 10**6),
    }


def _form(http, path, fields):
    headers = {"Cookie": f"csrftoken={_CSRF}", "Content-Type": "application/x-www-form-urlencoded"}
    body = f"csrfmiddlewaretoken={_CSRF}&once={uuid4().hex}&{fields}"
    return http.pool.request("POST", path, body=body, headers=headers, redirect=False).status


def _under(load, url, watched):
    """The stranger has a process of their own, so that they do not delay the stopwatch."""
    forking, until = multiprocessing.get_context("fork"), time.monotonic() + SECONDS
    results = forking.SimpleQueue()
    stranger = forking.Process(target=lambda: results.put(_attack(load, url, until)))
    stranger.start()
    times = _watch(url, watched, until)
    stranger.join()
    if stranger.exitcode or 500 in (statuses := results.get()):
        raise AssertionError("The stranger's load failed, or was answered with a 500.")
    return times, statuses


def _attack(load, url, until):
    if load is None:
        return _send_slowly(url, until)
    numbers = count()

    def client(_number):
        statuses = Counter()
        while time.monotonic() < until:
            statuses[load(Http(url), next(numbers))] += 1
        return statuses

    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(client, range(CLIENTS)), Counter())


def _send_slowly(url, until):
    head = b"POST /api/v1/auth/code HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 99\r\n\r\n{"
    address = ("127.0.0.1", urlsplit(url).port)
    connections = [socket.create_connection(address) for _ in range(SLOW_CLIENTS)]
    for connection in connections:
        connection.sendall(head)
    time.sleep(until - time.monotonic())
    return Counter(held=len(connections))


def _watch(url, watched, until):
    """Each one's p99. A new connection each time meets every web process."""

    def p99(asked):
        (path, headers), times = asked, []
        while (started := time.monotonic()) < until:
            with urllib3.connection_from_url(url, retries=False, timeout=60) as pool:
                answer = pool.request("GET", path, headers=headers)
            if answer.status >= 300 or b'name="step"' in answer.data:
                raise AssertionError(f"The bystander's {path} was refused: {answer.status}.")
            times.append(time.monotonic() - started)
            time.sleep(0.05)
        return percentile(times, 0.99)

    with ThreadPoolExecutor(len(watched)) as pool:
        return dict(zip(watched, pool.map(p99, watched.values()), strict=True))
