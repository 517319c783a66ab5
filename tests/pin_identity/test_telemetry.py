"""OpenTelemetry's own instrumentation and Sentry's own client, in real processes."""

import gzip
import json
import re
import sys
from pathlib import Path

from outbox import db
from pin_identity.local import programs
from tests.support.api import Api
from tests.support.outside.server import Outside
from tests.support.processes import MANAGE
from tests.support.stack import ONE_PROCESS, Http, asker
from tests.support.waiting import until

INSTRUMENTED = {
    "program": (Path(sys.executable).with_name("opentelemetry-instrument"), *MANAGE),
    "OTEL_TRACES_EXPORTER": "console",
    "OTEL_METRICS_EXPORTER": "none",
    "OTEL_LOGS_EXPORTER": "none",
    "OTEL_BSP_SCHEDULE_DELAY": "50",
}


def spans(process):
    printed = re.findall(r"^{\n.*?\n}$", process.log.read_text(), re.DOTALL | re.MULTILINE)
    return list(map(json.loads, printed))


def test_a_check_makes_a_span_and_a_trace_reaches_the_consumer(processes, agency, agent, pipeline):
    pipeline.drain()
    web, consumer = (
        processes.serve(*ONE_PROCESS, **INSTRUMENTED),
        processes.start("consume", "crm", **INSTRUMENTED),
    )
    processes.start("publish_outbox")
    ask, trace = asker(web, agency, agent), "ab" * 16

    assert ask(traceparent=f"00-{trace}-{'1' * 16}-01").status == 204
    left = Http(web.url).send("POST", "/api/v1/me/agency-membership/leave", Api(agent).token)
    assert ask().status == 403

    until(lambda: spans(consumer) and sum("access/check" in s["name"] for s in spans(web)) == 2)
    yes, leaving, _no = (each for each in spans(web) if "api/v1" in each["name"])
    assert (yes["name"], yes["kind"]) == ("GET /api/v1/access/check", "SpanKind.SERVER")
    assert (yes["context"]["trace_id"], yes["parent_id"]) == (f"0x{trace}", f"0x{'1' * 16}")
    assert leaving["context"]["trace_id"] == f"0x{left.headers['X-Trace-Id']}"
    assert {(each["context"]["trace_id"], each["parent_id"]) for each in spans(consumer)} == {
        (leaving["context"]["trace_id"], leaving["context"]["span_id"])
    }


def test_neither_is_loaded_unless_it_is_asked_for(processes):
    run = processes.run("check", PYTHONPROFILEIMPORTTIME="1")
    assert (run.returncode, re.findall("opentelemetry|sentry_sdk", run.stderr)) == (0, [])


class Sentry(Outside):
    def answer(self, request):
        return 200, {}

    def heard(self):
        return b"".join(gzip.decompress(each.body) for each in self.requests).decode()


def test_sentry_hears_of_an_error_and_nothing_of_the_person(processes, agency, head):
    token, body = Api(head).token, {"fullName": "Vetlugina"}
    with Sentry() as sentry:
        web = processes.serve(*ONE_PROCESS, SENTRY_DSN=f"http://key@{sentry.address}/1")
        db.query("ALTER TABLE users ADD CONSTRAINT broken CHECK (full_name <> 'Vetlugina')")
        try:
            answer = Http(web.url).send(
                "PATCH", "/api/v1/me", token, body, **{"X-Forwarded-For": "203.0.113.7"}
            )
        finally:
            db.query("ALTER TABLE users DROP CONSTRAINT broken")
        until(lambda: "IntegrityError" in sentry.heard())
        programs.stop(web)

    assert (answer.status, answer.headers["X-Trace-Id"] in sentry.heard()) == (500, True)
    secrets = [token, "Vetlugina", head.phone[1:], head.full_name, "203.0.113.7"]
    assert [each for each in secrets if each in sentry.heard()] == []
