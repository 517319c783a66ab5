"""What `serve` does with a request before and after Django has it."""

import http.client
import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psycopg
import pytest
import urllib3

from memberships.models import User
from outbox import db
from tests.support.api import Api
from tests.support.factories import hire
from tests.support.stack import Http
from tests.support.waiting import until

ONE_THREAD = ("--workers", "1", "--threads", "1")
HTTP2_OFFER = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
IS_WAITING = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'"


def rename(web, token, name):
    return Http(web.url).send("PATCH", "/api/v1/me", token, {"fullName": name})


def begin_request(web, head):
    client = socket.create_connection(("127.0.0.1", urlsplit(web.url).port), 30)
    client.sendall(head.replace("\n", "\r\n").encode())
    return client


def is_closed(web):
    with socket.socket() as probe:
        probe.settimeout(0.5)
        try:
            probe.connect(("127.0.0.1", urlsplit(web.url).port))
        except OSError:
            return True


def answer_on(client):
    with client:
        (answer := http.client.HTTPResponse(client)).begin()
        return answer.status, answer.read().decode()


@pytest.mark.parametrize("is_chunked", [True, False])
@pytest.mark.parametrize("offer", [{}, HTTP2_OFFER], ids=["plain", "as Java sends it"])
def test_a_body_arrives_whole(processes, agent, is_chunked, offer):
    headers = {"Authorization": f"Bearer {Api(agent).token}", "Content-Type": "application/json"}
    headers |= offer
    chunks, url = iter([b'{"fullName":', b' "In two"}']), f"{processes.serve().url}/api/v1/me"
    assert (
        urllib3.request(
            "PATCH", url, body=chunks if is_chunked else b"".join(chunks), headers=headers
        ).json()["fullName"]
        == "In two"
    )


def test_a_slow_body_takes_no_thread_and_has_an_end(processes, agent):
    web = processes.serve(*ONE_THREAD, PIN_REQUEST_SECONDS="3")
    head = "POST /admin/login/ HTTP/1.1\nHost: 127.0.0.1\nContent-Length: 9\nAccept: text/html\n"
    slow = begin_request(web, f"{head}Accept-Language: ru\n\nhalf")

    assert rename(web, Api(agent).token, "Meanwhile").status == 200

    status, page = answer_on(slow)
    assert status == 408
    assert "<h1>Запрос шёл слишком долго" in page


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_body_past_the_limit_is_refused(processes, is_declared):
    framing = "Content-Length: 9000000" if is_declared else "Transfer-Encoding: chunked"
    head = f"POST /api/v1/auth/token HTTP/1.1\nHost: 127.0.0.1\n{framing}\n\n"
    client = begin_request(processes.serve(), head)
    if not is_declared:
        size = 8 * 1024 * 1024 + 1
        client.sendall(b"%x\r\n%s\r\n" % (size, b" " * size))
    assert answer_on(client)[0] == 413


def test_headers_past_the_limit_are_refused(processes):
    head = f"GET /healthz HTTP/1.1\nHost: 127.0.0.1\nX-Long: {'x' * 40_000}\n\n"
    assert answer_on(begin_request(processes.serve(), head))[0] == 431


def test_at_its_deadline_a_request_gets_503_and_one_that_had_not_begun_never_does(
    processes, postgres, agent, head
):
    web = processes.serve(*ONE_THREAD, PIN_REQUEST_SECONDS="3", PIN_LOCK_WAIT_SECONDS="25")
    agents, heads = Api(agent).token, Api(head).token
    with ThreadPoolExecutor(1) as pool, psycopg.connect(postgres.url) as holder:
        holder.execute("SELECT FROM users WHERE id = %s FOR UPDATE", [agent.id])
        stuck = pool.submit(rename, web, agents, "Stuck")
        until(lambda: db.query(IS_WAITING))

        assert rename(web, heads, "Queued").status == 503
        assert stuck.result().status == 503

    assert rename(web, agents, "Later").status == 200
    assert User.objects.get(id=head.id).full_name == head.full_name


def test_a_stop_lets_a_request_finish(processes, postgres, agent):
    web, token = processes.serve(*ONE_THREAD), Api(agent).token

    with ThreadPoolExecutor(1) as pool, psycopg.connect(postgres.url) as holder:
        holder.execute("SELECT FROM users WHERE id = %s FOR UPDATE", [agent.id])
        running = pool.submit(rename, web, token, "Finished")
        until(lambda: db.query(IS_WAITING))
        web.send_signal(signal.SIGTERM)
        until(lambda: is_closed(web))
        holder.rollback()

    assert running.result().status == 200
    assert web.wait(30) == 0
    assert [json.loads(line)["level"] for line in web.log.read_text().splitlines()] == ["INFO"]


@pytest.mark.parametrize(
    ("proxies", "header", "is_believed"),
    [
        ("0", "X-Forwarded-Proto", False),
        ("1", "X-Forwarded-Proto", True),
        ("1", "X_Forwarded_Proto", False),
    ],
)
def test_a_forwarded_header_is_believed_only_as_the_setting_says(
    processes, agency, head, agent, proxies, header, is_believed
):
    http, path = (
        Http(processes.serve(PIN_TRUSTED_PROXIES=proxies).url),
        f"/api/v1/companies/{agency.id}",
    )
    headers = {header: "https", "Host": "testserver"}  # The public host has the public scheme.
    page = http.send("GET", f"{path}/audit-log?limit=1", Api(head).token, **headers)
    assert page.json()["next"].startswith("https:") == is_believed


def test_an_interrupt_stops_it_with_nothing_to_report(processes):
    web = processes.serve(*ONE_THREAD)  # A second process might not be listening for signals yet.
    web.send_signal(signal.SIGINT)
    assert web.wait(30) == 0
    assert web.log.read_text() == ""


def test_headers_that_never_end_are_refused_on_a_connection_that_is_kept_alive(processes):
    client = begin_request(processes.serve(), "GET /healthz HTTP/1.1\nHost: 127.0.0.1\n\n")
    (first := http.client.HTTPResponse(client)).begin()
    first.read()
    client.sendall(b"GET /healthz HTTP/1.1\r\nX-Long: " + b"x" * 40_000)
    assert (first.status, answer_on(client)[0]) == (200, 431)


def test_an_address_may_hold_raw_cyrillic(processes, agency, head):
    hire(agency, full_name="Ольга"), hire(agency, full_name="Иван")
    request = f"GET /api/v1/companies/{agency.id}/agents?search=ольга HTTP/1.1\nHost: 127.0.0.1\n"
    client = begin_request(
        processes.serve(), f"{request}Authorization: Bearer {Api(head).token}\n\n"
    )
    assert [each["agentFullName"] for each in json.loads(answer_on(client)[1])["results"]] == [
        "Ольга"
    ]


@pytest.mark.parametrize("hangs_up", [True, False])
def test_downloads_that_stop_half_way_take_no_thread(processes, hangs_up):
    web, clients = processes.serve(*ONE_THREAD), [socket.socket() for _ in range(4)]
    large = "/static/drf_spectacular_sidecar/swagger-ui-dist/swagger-ui-bundle.js"
    for client in clients:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(30)
        client.connect(("127.0.0.1", urlsplit(web.url).port))
        client.sendall(f"GET {large} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
        assert client.recv(1000).startswith(b"HTTP/1.1 200")
        if hangs_up:
            client.close()

    assert Http(web.url).send("GET", "/healthz", None).status == 200
    for client in clients:
        client.close()


def test_a_body_may_stall_for_longer_than_the_servers_own_time_limit(processes):
    """Gunicorn's is 30 seconds, and the request's is longer by default."""
    web = processes.serve(*ONE_THREAD, PIN_REQUEST_SECONDS="32")
    client = begin_request(web, "POST /me/ HTTP/1.1\nHost: 127.0.0.1\nContent-Length: 9\n\nhalf")
    client.settimeout(60)
    assert answer_on(client)[0] == 408


@pytest.mark.parametrize("sent_before", [0, 20])
def test_a_connection_that_was_accepted_before_a_stop_gets_its_answer(processes, sent_before):
    web, head = processes.serve(*ONE_THREAD), "GET /healthz HTTP/1.1\nHost: 127.0.0.1\n\n"
    client = begin_request(web, head[:sent_before])
    assert Http(web.url).send("GET", "/healthz", None).status == 200  # It has accepted both.
    web.send_signal(signal.SIGTERM)
    until(lambda: is_closed(web), pause=0.01)
    client.sendall(head[sent_before:].replace("\n", "\r\n").encode())
    assert answer_on(client)[0] == 200


def test_an_http_10_client_gets_a_plain_body_and_bare_line_feeds_a_refusal(processes):
    web = processes.serve(*ONE_THREAD)
    with begin_request(web, "GET /healthz HTTP/1.0\n\n") as old, begin_request(web, "") as bare:
        assert b"".join(iter(lambda: old.recv(1000), b"")).endswith(b'\r\n\r\n{"status": "alive"}')
        bare.sendall(b"GET /healthz HTTP/1.1\nHost: 127.0.0.1\n\n")
        assert answer_on(bare)[0] == 400
