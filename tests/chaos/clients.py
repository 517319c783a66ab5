"""REST clients that share their agents, race one another, and note what was acknowledged."""

import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from queue import Empty, SimpleQueue
from types import SimpleNamespace
from uuid import uuid4

import urllib3
from rest_framework_simplejwt.tokens import AccessToken
from standardwebhooks import Webhook

from consumers.webhooks import operations as webhooks
from tests.chaos.record import Call
from tests.support.factories import (
    AgencyFactory,
    OperatorFactory,
    UserFactory,
    add_office,
    join_link,
    office_head,
)
from tests.support.pipeline import MEMBERSHIPS
from tests.support.stack import Http, with_token

AGENCIES, AGENTS = 3, 40
CHECK_EVERY_SECONDS = 0.04


def _now():
    return datetime.now(UTC)


@contextmanager
def _noted(calls, agency, agent):
    began = _now()
    yield
    calls.append(Call(agent.id, agency.id, began, _now()))


class Clients:
    def __init__(self, url, record, endpoint, spare):
        self.url, self.record, self.stop = url, record, threading.Event()
        AccessToken.lifetime = timedelta(days=1)  # A run can outlast the usual hour.
        self._operator = with_token(OperatorFactory())
        self._listen(endpoint)
        self.agencies = AgencyFactory.create_batch(AGENCIES, open_enrollment=True)
        self.people = people = [
            with_token(user) for user in UserFactory.create_batch(AGENTS + spare)
        ]
        self._agents, self._spare = people[:AGENTS], people[AGENTS:]
        self._members = set()  # a belief, which a race may make wrong
        self._dismissed = set()  # another
        self._unpaid = SimpleQueue()
        self._on_notice = {}  # who is giving or withdrawing it: one client at a time
        for agency in self.agencies:
            with_token(agency.head)
            agency.own_offices = [add_office(agency, name) for name in ("North", "South")]
            agency.office_head = with_token(office_head(agency, agency.own_offices[0]))
            agency.links = [join_link(agency, office) for office in agency.own_offices]

    def work(self, chance):
        http = Http(self.url)
        while not self.stop.is_set():
            agency, agent = chance.choice(self.agencies), chance.choice(self._agents)
            if (agency, agent) not in self._members:
                if not (chance.random() < 0.15 and self._erase(http, agent)):
                    self._join(http, agency, agent, chance)
            elif chance.random() < 0.07:
                self._pause(http, agency, agent, chance)
            elif chance.random() < 0.08:
                self._give_notice(http, agency, agent, chance)
            elif chance.random() < 0.1:
                path = f"v1/companies/{agency.id}/agents/{agent.id}/transfer"
                self._post(
                    http, agency.head, path, {"officeId": chance.choice(agency.own_offices).id}
                )
            elif chance.random() < 0.12:
                self._pay(http)
                self._deal(http, agency, agent, chance)
            else:
                self._exit(http, agency, agent, chance)

    def keep_checking(self, chance):
        """As a proxy does, each time on a new connection. A head must never be refused."""
        http, record = Http(self.url), self.record
        while not self.stop.wait(CHECK_EVERY_SECONDS):
            agency, sent = chance.choice(self.agencies), time.monotonic()
            user = agency.head if chance.random() < 0.3 else chance.choice(self._agents)
            outcome = self._check(http, agency, user, Connection="close")
            if outcome == 204 or (outcome in (401, 403) and user != agency.head):
                record.checks, record.checked_at = record.checks + 1, sent
                record.slowest_check = max(record.slowest_check, time.monotonic() - sent)
            elif outcome in (401, 403):
                record.server_errors.append(f"{outcome} for a head, at {_now()}")

    def _check_at_once(self, http, agency, agent):
        if self._check(http, agency, agent) == 403:
            self.record.refusals += 1

    def _check(self, http, agency, user, **headers):
        path, sent = (
            f"/api/v1/access/check?permission=chessboard.book&companyId={agency.id}",
            _now(),
        )
        try:
            outcome = http.send("GET", path, user.token, **headers).status
        except urllib3.exceptions.HTTPError as error:
            outcome = error
        if outcome == 204:
            self.record.admitted.append(Call(user.id, agency.id, sent, _now()))
        elif outcome not in (401, 403):
            self.record.failed_checks.append(f"{outcome}, at {sent}")
        if outcome == 500:
            self.record.server_errors.append("500 from the access check")
        return outcome

    def _listen(self, endpoint):
        address = f"http://{endpoint.address}/"
        _, secret = webhooks.add(
            actor=self._operator, company_id=None, url=address, wanted=[MEMBERSHIPS]
        )

        def received(request):
            _path, _body, headers = request
            Webhook(secret).verify(headers.raw, dict(headers))
            self.record.hooked.append(headers["webhook-id"])

        endpoint.requests = SimpleNamespace(append=received)

    def _erase(self, http, agent):
        """It is refused if they still work, or are owed. A newcomer takes their place."""
        if not self._spare or any((each, agent) in self._members for each in self.agencies):
            return False
        if self._post(http, self._operator, f"v1/users/{agent.id}/erase") is None:
            return False
        self.record.erased.add(str(agent.id))
        with suppress(ValueError, IndexError):  # Another client has replaced them.
            self._agents[self._agents.index(agent)] = self._spare.pop()
        return True

    def _pay(self, http):
        for _ in range(min(2, self._unpaid.qsize())):
            with suppress(Empty):
                agency, deal = self._unpaid.get_nowait()
                path = f"v1/companies/{agency.id}/commissions/{deal}/pay"
                if self._post(http, agency.head, path):
                    self.record.paid.add(deal)
                else:  # It has not accrued yet.
                    self._unpaid.put((agency, deal))

    def _look(self, http, agency, agent):
        sent = _now()
        with suppress(urllib3.exceptions.HTTPError):
            path = f"/api/agent/crm/deals?limit=1&companyId={agency.id}"
            if http.send("GET", path, agent.token).status == 200:
                self.record.served.append((agent.id, agency.id, sent, _now()))

    def _pause(self, http, agency, agent, chance):
        path, began = f"v1/companies/{agency.id}/agents/{agent.id}", _now()
        end = began + timedelta(seconds=1) if chance.random() < 0.5 else None
        paused = self._post(http, agency.head, f"{path}/pause", {"until": end})
        if end:  # If another client had paused them, this call gave that pause an end.
            self.record.resumptions.append(Call(agent.id, agency.id, end, max(end, _now())))
        if paused:
            self.record.pauses.append(Call(agent.id, agency.id, began, _now()))
            self._check_at_once(http, agency, agent)
        if paused and not end:
            with _noted(self.record.resumptions, agency, agent):
                self._post(http, agency.head, f"{path}/resume")

    def _give_notice(self, http, agency, agent, chance):
        """It names nobody, so the work falls to the head. Half are withdrawn, if in time."""
        if self._on_notice.setdefault((agency, agent), http) is not http:
            return
        soon = (began := _now()) + timedelta(seconds=1)
        body = {"companyId": agency.id, "effectiveAt": soon.isoformat()}
        given = self._post(http, agent, "v1/me/agency-membership/leave", body)
        if given and (chance.random() < 0.5 or self._still_goes(http, agent, given)):
            self.record.departures.append(Call(agent.id, agency.id, began, max(soon, _now())))
            self.record.scheduled.add(given["id"])
            self._members.discard((agency, agent))
        del self._on_notice[agency, agent]

    def _still_goes(self, http, agent, given):
        """After an attempt to withdraw. A repeat is refused, so the membership must tell."""
        path = f"v1/me/agency-membership/resignation?companyId={given['companyId']}"
        if self._call(http, "DELETE", agent, path, **{"If-Match": given["etag"]}) is not None:
            return False
        own = self._call(http, "GET", agent, "v1/me/agency-memberships") or {"results": []}
        stays = (given["id"], "Active", None)
        return stays not in [(m["id"], m["status"], m["resignation"]) for m in own["results"]]

    def _join(self, http, agency, agent, chance):
        ways = [self._ask_to_join] if chance.random() < 0.3 else []
        ways = [] if (agency, agent) in self._dismissed else [*ways, self._enrol]
        with _noted(self.record.joins, agency, agent):
            for way in [*ways, self._join_by_invitation]:
                if joined := way(http, agency, agent, chance):
                    self.record.acknowledged.add((joined["id"], "Active"))
                    break
        self._dismissed.discard((agency, agent))
        self._members.add((agency, agent))

    def _enrol(self, http, agency, agent, chance):
        enrolled = self._post(http, agent, "v1/me/become-agent", {"companyId": agency.id})
        return enrolled and enrolled["membership"]

    def _ask_to_join(self, http, agency, agent, chance):
        link = chance.choice(agency.links)
        manager = agency.office_head if link is agency.links[0] else agency.head
        asked = self._post(http, agent, "v1/me/join-requests", {"token": link.token})
        requests = f"v1/companies/{agency.id}/join-requests"
        return asked and self._post(http, manager, f"{requests}/{asked['id']}/approve")

    def _join_by_invitation(self, http, agency, agent, chance):
        company, invitation = f"v1/companies/{agency.id}", None
        if chance.random() < 0.3:
            invitation = self._post(http, agency.head, f"{company}/agents/{agent.id}/reinstate")
        path = f"{company}/agent-invitations"
        if invitation := invitation or self._post(http, agency.head, path, {"phone": agent.phone}):
            path = f"v1/me/agent-invitations/{invitation['id']}/accept"
            return self._post(http, agent, path)
        return None

    def _deal(self, http, agency, agent, chance):
        deals = "agent/crm/deals"
        self._look(http, agency, agent)
        if not (deal := self._post(http, agent, f"{deals}?companyId={agency.id}", {"title": "x"})):
            return
        helper = {"agentUserId": chance.choice(self._agents).id, "role": "CoAgent"}
        self._post(http, agent, f"{deals}/{deal['id']}/participants", helper)
        if chance.random() < 0.7:
            outcome = {"outcome": "Won", "commission": f"{chance.randint(1, 999)}.50"}
            if won := self._post(http, agency.head, f"{deals}/{deal['id']}/close", outcome):
                self.record.won[won["id"]] = won["executorAgentUserId"], Decimal(won["commission"])
                if won["executorAgentUserId"] != str(agency.head.id):
                    self._unpaid.put((agency, won["id"]))

    def _exit(self, http, agency, agent, chance):
        colleague, way, began = chance.choice(self._agents), chance.random(), _now()
        is_usable = colleague != agent and (agency, colleague) in self._members
        body = {"successorAgentUserIds": [agency.head.id, *([colleague.id] if is_usable else [])]}
        if way < 0.05:
            soon = began + timedelta(seconds=1)
            body = {"successorAgentUserId": agency.head.id, "effectiveAt": soon.isoformat()}
        if way < 0.3:
            self._dismissed.add((agency, agent))
            path = f"v1/companies/{agency.id}/agents/{agent.id}/terminate"
            by_office = way > 0.2 and self._post(http, agency.office_head, path, body)
            ended = by_office or self._post(http, agency.head, path, body)
        else:
            ended = self._post(
                http, agent, "v1/me/agency-membership/leave", {**body, "companyId": agency.id}
            )
        if ended and ended["status"] == "Left":
            self.record.acknowledged.add((ended["id"], "Left"))
            self.record.exits.setdefault(ended["id"], _now())
            self.record.departures.append(Call(agent.id, agency.id, began, _now()))
            self._check_at_once(http, agency, agent)
            self._look(http, agency, agent)
        elif ended:
            self.record.departures.append(Call(agent.id, agency.id, began, max(soon, _now())))
            self.record.scheduled.add(ended["id"])
        self._members.discard((agency, agent))

    def _post(self, http, user, path, body=None):
        return self._call(http, "POST", user, path, body, **{"Idempotency-Key": uuid4().hex})

    def _call(self, http, method, user, path, body=None, **headers):
        """Repeats until the outcome is known. Returns None for a refusal."""
        give_up = time.monotonic() + 180
        while time.monotonic() < give_up:
            try:
                answer = http.send(method, f"/api/{path}", user.token, body, **headers)
                if answer.status < 300:
                    if method != "GET":
                        self.record.written_at.append(time.monotonic())
                    return answer.json() if answer.data else {}
                if answer.status < 500 and answer.json()["code"] != "IDEMPOTENCY_KEY_IN_FLIGHT":
                    return None
                if answer.status == 500:
                    self.record.server_errors.append(f"500 from {path}")
            except urllib3.exceptions.HTTPError:
                pass
            self.record.repeats += 1
            time.sleep(0.1)
        raise TimeoutError(path)
