"""REST clients that share their agents, race one another, and note what was acknowledged."""

import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import uuid4

import urllib3

from tests.factories import AgencyFactory, UserFactory
from tests.support.stack import Http, with_token

AGENCIES, AGENTS = 3, 40


@dataclass
class Record:
    acknowledged: set = field(default_factory=set)
    """Pairs of a membership and its new status."""
    scheduled: set = field(default_factory=set)
    """Memberships that a timer must end."""
    won: dict = field(default_factory=dict)
    """Each deal's Executor and commission."""
    server_errors: list = field(default_factory=list)

    @property
    def transitions(self):
        return len(self.acknowledged)


class Clients:
    def __init__(self, url):
        self.url, self.record, self.stop = url, Record(), threading.Event()
        self._agencies = AgencyFactory.create_batch(AGENCIES)
        self._agents = [with_token(user) for user in UserFactory.create_batch(AGENTS)]
        self._members = set()  # a belief, which a race may make wrong
        for agency in self._agencies:
            with_token(agency.head)

    def work(self, chance):
        http = Http(self.url)
        while not self.stop.is_set():
            agency, agent = chance.choice(self._agencies), chance.choice(self._agents)
            if (agency, agent) not in self._members:
                self._join(http, agency, agent, chance)
            elif chance.random() < 0.1:
                self._pause(http, agency, agent, chance)
            elif chance.random() < 0.25:
                self._deal(http, agency, agent, chance)
            else:
                self._exit(http, agency, agent, chance)

    def _pause(self, http, agency, agent, chance):
        path = f"v1/companies/{agency.id}/agents/{agent.id}"
        if chance.random() < 0.5:
            soon = datetime.now(UTC) + timedelta(seconds=1)
            self._post(http, agency.head, f"{path}/pause", {"until": soon.isoformat()})
        elif self._post(http, agency.head, f"{path}/pause"):
            self._post(http, agency.head, f"{path}/resume")

    def _join(self, http, agency, agent, chance):
        company, invitation = f"v1/companies/{agency.id}", None
        if chance.random() < 0.3:
            invitation = self._post(http, agency.head, f"{company}/agents/{agent.id}/reinstate")
        path = f"{company}/agent-invitations"
        if invitation := invitation or self._post(http, agency.head, path, {"phone": agent.phone}):
            path = f"v1/me/agent-invitations/{invitation['id']}/accept"
            if joined := self._post(http, agent, path):
                self.record.acknowledged.add((joined["id"], "Active"))
        self._members.add((agency, agent))

    def _deal(self, http, agency, agent, chance):
        deals = "agent/crm/deals"
        if not (deal := self._post(http, agent, f"{deals}?companyId={agency.id}", {"title": "x"})):
            return
        helper = {"agentUserId": chance.choice(self._agents).id, "role": "CoAgent"}
        self._post(http, agent, f"{deals}/{deal['id']}/participants", helper)
        if chance.random() < 0.7:
            outcome = {"outcome": "Won", "commission": f"{chance.randint(1, 999)}.50"}
            if won := self._post(http, agency.head, f"{deals}/{deal['id']}/close", outcome):
                self.record.won[won["id"]] = won["executorAgentUserId"], Decimal(won["commission"])

    def _exit(self, http, agency, agent, chance):
        colleague, way = chance.choice(self._agents), chance.random()
        is_usable = colleague != agent and (agency, colleague) in self._members
        body = {"successorAgentUserIds": [agency.head.id, *([colleague.id] if is_usable else [])]}
        if way < 0.1:
            soon = datetime.now(UTC) + timedelta(seconds=1)
            body = {"successorAgentUserId": agency.head.id, "effectiveAt": soon.isoformat()}
        if way < 0.55:
            path = f"v1/companies/{agency.id}/agents/{agent.id}/terminate"
            ended = self._post(http, agency.head, path, body)
        else:
            ended = self._post(
                http, agent, "v1/me/agency-membership/leave", {**body, "companyId": agency.id}
            )
        if ended and ended["status"] == "Left":
            self.record.acknowledged.add((ended["id"], "Left"))
        elif ended:
            self.record.scheduled.add(ended["id"])
        self._members.discard((agency, agent))

    def _post(self, http, user, path, body=None):
        """Repeats under one key until the outcome is known. Returns None for a refusal."""
        key, give_up = {"Idempotency-Key": uuid4().hex}, time.monotonic() + 120
        while time.monotonic() < give_up:
            try:
                answer = http.send("POST", f"/api/{path}", user.token, body, **key)
                if answer.status < 300:
                    return answer.json() if answer.data else {}
                if answer.status < 500 and answer.json()["code"] != "IDEMPOTENCY_KEY_IN_FLIGHT":
                    return None
                if answer.status == 500:
                    self.record.server_errors.append(f"500 from {path}")
            except urllib3.exceptions.HTTPError:
                pass
            time.sleep(0.1)
        raise TimeoutError(path)
