"""A connected system for each agency, and the people there who do what PIN leaves to them."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db import Error, connection

from consumers.systems import queries
from consumers.systems.models import Account, System
from consumers.systems.operations import accounts, connections
from memberships.errors import Refusal
from memberships.models import AuditEntry, Card, Membership
from tests.support.outside.yandex360 import Yandex360
from tests.support.systems import add_system, by_head

ON_ITS_WAY = timedelta(seconds=60)
"""A call may arrive this long after it was decided on, if its worker is frozen in between."""


class Mail(Yandex360):
    def __init__(self, agency, people, host="127.0.0.1"):
        super().__init__(host=host)
        self.agency, self.holders, self.blocked = agency, {}, []
        for person in people:
            id_ = self.add(f"{person.id}@example.com")
            self.users[id_]["contacts"].append({"type": "phone", "value": person.phone})
            self.holders[id_] = person.id
        settings.PIN_WEBHOOK_PRIVATE_HOSTS = [host]
        self.system = add_system(agency, "Mail", **self.connection, closes=True)

    def _change(self, user, request):
        if not request.json["isEnabled"]:
            self.blocked.append((user["id"], datetime.now(UTC)))
        return super()._change(user, request)

    def tend(self):
        """The head agrees to what waits, and the owner reopens the accounts of those who rejoin."""
        head, stored = by_head(self.agency), queries.with_findings(self.agency.id)
        if System.objects.get(id=self.system.id).is_held:
            connections.release_closings(**head, system_id=self.system.id)
        if past := list(
            stored.filter(queries.FORMER, is_watched=False).values_list("id", flat=True)
        ):
            accounts.ask_to_close(**head, account_ids=past)
        # An erased person's account that comes back may be a stranger's, so PIN asks.
        for id_, card_id in stored.filter(is_renamed=True).values_list("id", "card_id"):
            accounts.change_account(**head, account_id=id_, card_id=card_id)
        wanted = Card.objects.filter(id__in=queries.open_needs(self.agency.id).values("card_id"))
        if back := set(wanted.values_list("agent_user", flat=True)):
            self._is_untold = True
            [self.switch(id_, True) for id_, holder in self.holders.items() if holder in back]
        if self._is_untold:
            connections.ask_for_list(**head, system_id=self.system.id)
            self._is_untold = False

    _is_untold = False

    def is_settled(self):
        stored, system = (
            queries.with_findings(self.agency.id),
            System.objects.get(id=self.system.id),
        )
        is_due = stored.filter(queries.FORMER | queries.TO_REOPEN).exists()
        is_due = is_due or stored.filter(is_unsure=True).exists() or self._is_untold
        is_busy = system.lease or system.list_at <= datetime.now(UTC) or system.problem
        return not (is_due or is_busy or queries.open_needs(self.agency.id).exists())

    def damage(self):
        """Pairs of a kind and what was found."""
        for id_, at in self.blocked:
            if not self._was_out(self.holders[id_], at - ON_ITS_WAY, at):
                yield "wrongly_closed", f"{id_}, at {at}, while its person worked here"
        for account in queries.with_findings(self.agency.id).exclude(remote_id=""):
            is_active = self.is_active(account.remote_id)
            if account.closed_at and is_active:
                yield "wrongly_shown_closed", f"{account.remote_id} is active"
            elif not (account.closed_at or is_active):
                yield "wrongly_closed", f"{account.remote_id} is blocked, and is {account.finding}"
        told = AuditEntry.objects.filter(company=self.agency.id, action="account.switched_off")
        remote_ids = {
            str(id_): each for id_, each in Account.objects.values_list("id", "remote_id")
        }
        for entry in told:
            id_ = remote_ids[entry.data["accountId"]]
            if not any(each == id_ and at <= entry.at for each, at in self.blocked):
                yield "wrongly_shown_closed", f"{id_} was never blocked, and is logged as closed"

    def _was_out(self, user_id, since, until):
        """At some moment between these, and after an exit."""
        theirs = Membership.objects.filter(company=self.agency, agent_user=user_id)
        periods = list(theirs.order_by("joined_at").values_list("joined_at", "left_at"))
        returns = [joined_at for joined_at, _left_at in periods[1:]] + [until]
        gaps = zip((left_at for _joined_at, left_at in periods), returns, strict=False)
        return any(left_at and left_at <= until and back >= since for left_at, back in gaps)


def keep_tending(mails, stop):
    while not stop.wait(1):
        for mail in mails:
            with suppress(Refusal, Error):  # The database comes and goes.
                mail.tend()
        connection.close()
