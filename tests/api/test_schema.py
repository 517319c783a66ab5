import json
import os
import re
import shutil
import subprocess
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest
from django.core.management import call_command
from django.test import Client

from consumers.webhooks import operations as webhooks
from memberships.errors import Refusal
from outbox.contract import contracts
from pin_identity.local import programs
from tests.support.api import Api, ok
from tests.support.factories import hire, invited, open_deal, win_deal
from tests.support.pipeline import MEMBERSHIPS, emitted


def test_the_schema_is_valid_has_no_warning_and_names_every_code(tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yml")

    schema = (tmp_path / "schema.yml").read_text()
    assert set(re.findall(r"code: ([A-Z_]+)", schema)) == {r.code for r in Refusal.__subclasses__()}


# Each route is called by one who may use it, since anyone else is refused before its own code.
ROUTES_OF = {
    "agent": r"^/api/(agent/|v1/(me|auth)\b)",
    "head": r"^/api/v1/companies/\{companyId\}/(?!clos|reactivate|reopen)",
}
ROUTES_OF["operator"] = f"^(?!{'|'.join(ROUTES_OF.values())})"


@pytest.mark.parametrize("role", ROUTES_OF)
def test_generated_requests_meet_no_5xx_and_no_mismatch(
    request, agency, agent, processes, pipeline, sms, tmp_path, role
):
    colleague = hire(agency)
    known = {
        "path.companyId": agency.id,
        "path.agentUserId": colleague.id,
        "path.userId": hire(agency).id,
        "path.invitationId": invited(agency, "+79991234567").id,
        "path.commissionId": win_deal(agency, agent).id,
        "path.processId": open_deal(agency, agent).id,
    }
    pipeline.drain()
    config = tmp_path / "schemathesis.toml"
    config.write_text("[parameters]\n" + "".join(f'"{k}" = "{v}"\n' for k, v in known.items()))
    url, token = (
        processes.serve(PIN_LOG_LEVEL="ERROR").url,
        Api(request.getfixturevalue(role)).token,
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    checks += ",response_schema_conformance"

    run = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "--config-file", config, "run"),
            *(f"{url}/api/schema?format=json", "-H", f"Authorization: Bearer {token}"),
            *("--checks", checks, "--phases", "examples,fuzzing"),
            *("--seed", "1", "--max-examples", "5"),
            *("--include-path-regex", ROUTES_OF[role]),
            # These would end the caller's role, and leads and fixations are the code of deals.
            *("--exclude-path-regex", "become-investor|/leave|/suspend|/leads|/fixations"),
            *("--generation-database", "none"),
        ],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )

    assert run.returncode == 0, run.stdout + run.stderr
    assert int(re.search(r"(\d+) generated", run.stdout)[1]) > 80
    assert json.loads(Api(token=token).get("me").content)["status"] == "Active"


@pytest.mark.slow
def test_a_generated_client_reads_events_as_typed_objects(
    agency, agent, operator, pipeline, tmp_path, monkeypatch
):
    (tmp_path / "schema.json").write_bytes(Client().get("/api/schema?format=json").content)
    (tmp_path / "config.yml").write_text("post_hooks: []")
    options = [
        "--path=schema.json",
        "--config=config.yml",
        "--meta=none",
        "--output-path=pin_client",
    ]
    generator = Path(sys.executable).with_name("openapi-python-client")
    subprocess.run([generator, "generate", *options], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    models = import_module("pin_client.models")
    win_deal(agency, agent)
    pipeline.drain()

    answer = ok(Api(operator).get("events"))
    answer["results"].append(answer["results"][0] | {"topic": "pin.later.v1"})
    *events, later = models.Feed.from_dict(answer).results

    assert type(later) is models.OtherEvent
    assert [type(each.payload).__name__ for each in events] == [
        contracts()[each.topic].__name__ for each in events
    ]
    [joined] = [each.payload for each in events if type(each) is models.MembershipChangedEvent]
    assert (joined.agent_user_id, joined.left_at) == (agent.id, None)
    assert joined.joined_at == agent.memberships.get().joined_at
    called = webhooks.body(MEMBERSHIPS, joined.joined_at, json.dumps(emitted()[0]).encode())
    assert models.MembershipChangedWebhook.from_dict(json.loads(called)).data == joined


NARROWING = """
import type { components } from "./pin";
type Schemas = components["schemas"];
export function read(event: Schemas["FeedEvent"]): Schemas["UserChanged"] | undefined {
  if (event.topic !== "pin.identity.users.v1") return;
  // @ts-expect-error This field is another topic's.
  event.payload.MembershipId;
  return event.payload;
}
"""


@pytest.mark.slow
def test_a_typescript_client_narrows_an_event_by_its_topic(tmp_path):
    (tmp_path / "schema.json").write_bytes(Client().get("/api/schema?format=json").content)
    (tmp_path / "read.ts").write_text(NARROWING)
    path = os.environ["PATH"]
    path = path if shutil.which("npm") else f"{programs.from_conda_forge('nodejs 22.*')}:{path}"
    run = partial(programs.run, cwd=tmp_path, env=os.environ | {"PATH": path})
    run(
        "npm",
        "install",
        "--prefix=.",
        "--no-audit",
        "--ignore-scripts",
        "openapi-typescript@7.13.0",
        "typescript@5.9.3",
    )

    run("node_modules/.bin/openapi-typescript", "schema.json", "--output=pin.d.ts")

    assert run("node_modules/.bin/tsc", "--strict", "--noEmit", "read.ts") == ""
