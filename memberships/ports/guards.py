"""Executor guards for a platform that does not run the bundled CRM."""

import logging
from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

import msgspec
import urllib3
from django.conf import settings
from django.utils.translation import gettext as _

from memberships.errors import Unavailable
from memberships.ports import Process, Seat, copies
from outbox import tracing, waits

logger = logging.getLogger(__name__)


class NoGuard:
    """`PIN_EXECUTOR_GUARD=off`: nothing blocks an exit."""

    def live_work(self, *, user_id: UUID, company_id: UUID) -> list[Process]:
        return []

    def hand_over(
        self, *, user_id: UUID, company_id: UUID, successors: Mapping[UUID, Seat], at: datetime
    ) -> None:
        """There is never any work to hand over."""


class NoAnswer(Unavailable):
    def __init__(self, cause: str) -> None:
        logger.error("The Executor guard failed: %s", cause)
        super().__init__(self.explain(cause))
        self.cause = cause

    def explain(self, cause: str) -> str:
        return _("The CRM did not answer, so the exit was not made. Try again later.")


class WrongAnswer(NoAnswer):
    def explain(self, cause: str) -> str:
        message = _(
            "The CRM's answer cannot be used, so no exit can be made. Trying again will not help. "
            "Tell the platform's support: %s."
        )
        return message % cause


class _LiveWork(msgspec.Struct):
    processes: list[Process]


class HttpGuard:
    """Asks the platform's own CRM. The calls are described in docs/integrating.md."""

    is_remote = True
    """A remote guard shares none of our locks, so `live_work` is called before they are taken."""

    def live_work(self, *, user_id: UUID, company_id: UUID) -> list[Process]:
        answer = self._post("live-work", {"agentUserId": user_id, "companyId": company_id})
        try:
            return msgspec.json.decode(answer, type=_LiveWork).processes
        except msgspec.DecodeError as error:
            raise WrongAnswer(f"live-work's answer is not as documented: {error}") from error

    def hand_over(
        self, *, user_id: UUID, company_id: UUID, successors: Mapping[UUID, Seat], at: datetime
    ) -> None:
        handover = [
            {"processId": process, "agentUserId": seat.user_id, "membershipId": seat.membership_id}
            | ({"needsReassignment": True} if seat.is_fallback else {})
            for process, seat in successors.items()
        ]
        body = {"agentUserId": user_id, "companyId": company_id, "handover": handover, "at": at}
        self._post("handover", body)

    def _post(self, path: str, body: Mapping[str, object]) -> bytes:
        copies.check_may_reach_out()
        headers = {"Content-Type": "application/json", **tracing.headers()}
        if settings.PIN_EXECUTOR_GUARD_TOKEN:
            headers["Authorization"] = f"Bearer {settings.PIN_EXECUTOR_GUARD_TOKEN}"
        try:
            with waits.place():
                response = urllib3.request(
                    "POST",
                    f"{settings.PIN_EXECUTOR_GUARD.rstrip('/')}/{path}",
                    body=msgspec.json.encode(body),
                    headers=headers,
                    timeout=urllib3.Timeout(total=settings.PIN_EXECUTOR_GUARD_SECONDS),
                    retries=False,
                )
        except (urllib3.exceptions.HTTPError, waits.NoPlaceError) as error:
            raise NoAnswer(repr(error)) from error
        if not 200 <= response.status < 300:
            passes = response.status >= 500 or response.status in (408, 409, 425, 429)
            raise (NoAnswer if passes else WrongAnswer)(f"{path} answered {response.status}")
        return response.data


def trouble_with(error: Unavailable) -> str:
    """Return the message for a CRM failure on a page that only shows live work."""
    return str(error) if isinstance(error, WrongAnswer) else _("The CRM does not answer.")
