import json
import logging
import re
from functools import partial

import urllib3
import yaml
from django.core.management import call_command

from consumers import integrity
from memberships.auth import credentials
from outbox import db
from pin_identity.log_format import JsonFormatter
from tests.support.api import Api
from tests.support.factories import dismiss, hire, reach_the_moment, schedule
from tests.support.metrics import scrape
from tests.support.processes import ROOT, answers
from tests.support.races import queued_on
from tests.support.stack import Http
from tests.support.waiting import until


def test_metrics_count_what_happened_and_are_not_public(agency, head, agent, pipeline):
    queued_on(agent, *[partial(Api(agent).post, "me/agency-membership/leave")] * 2)
    dismiss(agency, hire(agency))
    schedule(agency, hire(agency))
    reach_the_moment()
    scraper = Api(token=credentials.issue_credential(name="prometheus"))
    assert Api().get("/metrics").status_code == 401
    assert Api(head).get("/metrics").status_code == 403

    assert scrape(scraper)["pin_outbox_age_seconds",] > 0
    pipeline.drain("crm")
    metrics = scrape(scraper)

    expected = {
        ("pin_joins_total",): 3,
        ("pin_exits_total", "SelfLeave"): 1,
        ("pin_exits_total", "ExcludedByAgency"): 1,
        ("pin_conflicts_total",): 1,
        ("pin_terminations_overdue",): 1,
        ("pin_outbox_depth",): 0,
        ("pin_consumer_delay_seconds", "crm"): 0,
        ("pin_consumer_lag_events", "rewards"): 6,
    }
    assert {name: metrics[name] for name in expected} == expected
    assert metrics["pin_consumer_delay_seconds", "rewards"] > 0


def test_requests_are_counted_over_the_processes_and_scraped_by_address(processes, agency, agent):
    servers, token = [processes.serve(), processes.serve_by_wsgi()], Api(agent).token
    key = credentials.issue_credential(name="prometheus", only_metrics=True)
    assert scrape(Api(token=key))["pin_requests_failed_total", "500"] == 0
    db.query("ALTER TABLE notifications RENAME TO broken")
    try:
        for http in [Http(web.url) for web in servers] * 3:
            assert http.send("GET", "/api/v1/me/notifications", token).status == 500
            assert http.send("GET", f"/api/v1/users/{agent.id}", token).status == 403
            assert http.send("PROPFIND", f"/{agent.id}", token).status == 404
    finally:
        db.query("ALTER TABLE broken RENAME TO notifications")
    expected = {
        ("pin_requests_failed_total", "500"): 6,
        ("pin_requests_total", "GET", "/api/v1/users/<id:user_id>", "403"): 6,
        ("pin_requests_total", "other", "(no route)", "404"): 6,
        ("pin_request_seconds_bucket", "+Inf", "GET", "/api/v1/me/notifications"): 6,
    }

    until(lambda: expected.items() <= scrape(Api(token=key)).items())

    assert scrape(Api(token=key))["pin_request_seconds_sum", "GET", "/api/v1/me/notifications"] > 0
    assert Http(servers[0].url).send("GET", "/metrics", key, Host="10.1.2.3:8000").status == 200


def test_a_failed_backup_shows_until_one_succeeds(operator):
    def after(result):
        call_command("note_backup", result)
        return scrape(Api(operator))["pin_backup_failed",]

    assert ("pin_backup_age_seconds",) not in scrape(Api(operator))
    assert [after("exit-code"), after("success")] == [1, 0]


def test_each_alert_reads_a_real_metric_and_has_a_runbook_entry(operator):
    list(integrity.check())
    call_command("note_backup", "success")
    exported = {name[0] for name in scrape(Api(operator))}
    [group] = yaml.safe_load((ROOT / "deploy/alerts.yml").read_text())["groups"]
    runbook = (ROOT / "docs/runbook.md").read_text()

    listed = set(re.findall(r"pin_\w+", runbook.partition("## Metrics")[2].partition("\n## ")[0]))
    assert listed == set(re.findall(r"# TYPE (\w+)", Api(operator).get("/metrics").text))
    for rule in group["rules"]:
        assert set(re.findall(r"pin_\w+", rule["expr"])) <= exported
        assert re.search(rf"^### .*\b{rule['alert']}\b", runbook, re.MULTILINE), rule["alert"]


def test_with_the_database_down_the_api_answers_503_and_then_recovers(processes, postgres, agent):
    token, url = Api(agent).token, processes.serve().url
    assert answers(f"{url}/readyz")

    postgres.stop()
    try:
        answer = Http(url).send("POST", "/api/v1/me/agency-membership/leave", token)
        assert answers(f"{url}/healthz") is True
        assert answers(f"{url}/readyz") is False
        assert (
            urllib3.request(
                "POST", f"{url}/api/v1/auth/token", json={"phone": agent.phone, "password": "x"}
            ).status
            == 503
        )
    finally:
        postgres.start()

    assert answer.status == 503
    assert answer.headers["Content-Type"] == "application/problem+json"
    assert Http(url).send("GET", "/api/v1/me", token).status == 200


def test_one_trace_id_runs_from_the_request_to_the_consumer_and_no_secret_is_logged(
    processes, agency, head, agent, pipeline, sms
):
    pipeline.drain()
    token, web = Api(head).token, processes.serve()
    workers = [processes.start(*c.split()) for c in ("publish_outbox", "consume crm")]
    http, base = Http(web.url), f"/api/v1/companies/{agency.id}/agents"

    http.send("POST", "/api/v1/auth/code", token, {"phone": agent.phone})
    http.send("POST", "/api/v1/auth/token", token, {"phone": agent.phone, "password": "wrong"})
    http.send("GET", f"{base}?search={agent.phone[1:]}", token)
    trace_id = http.send("POST", f"{base}/{agent.id}/terminate", token).headers["X-Trace-Id"]
    until(lambda: "applied" in workers[1].log.read_text())

    for process in (web, workers[1]):
        text = process.log.read_text()
        assert trace_id in [json.loads(line).get("trace_id") for line in text.splitlines()]
        assert not re.search(
            rf"{token}|{agent.phone[2:]}|(?<![\w.]){sms.to(agent.phone)[0][:6]}\b", text
        )


def test_a_librarys_message_is_cleaned_too(agent):
    secrets = [agent.phone, Api(agent).token, "pin_svc_abc-def", "/set-password/MQ/abc-123/"]
    record = logging.makeLogRecord({"msg": f"Key (phone)=({') ('.join(secrets)}) of {agent.id}"})

    line = JsonFormatter(redact=True).format(record)

    assert line.count("[hidden]") == 4
    assert str(agent.id) in line
