"""What the journal adds to the time from a commit to a consumer's effect, with no Kafka."""

import statistics
import time
from functools import partial
from itertools import cycle

from django.test import override_settings

from benchmarks.latency import RATE, TRANSITIONS, UNTIMED, paced
from benchmarks.rounds import Figure, report, take_turns
from memberships.operations import join, leave
from outbox import db
from tests.support.factories import AgencyFactory, UserFactory
from tests.support.pipeline import MEMBERSHIPS, is_drained
from tests.support.waiting import until

WITHOUT = """
from django.core.management import call_command
from outbox.journal import Journal
Journal.keep_up = lambda self: True
call_command("publish_outbox")
"""
DELAYS = """
    SELECT (payload::json ->> 'MembershipId') || (payload::json ->> 'Status'),
        pg_xact_commit_timestamp(inbox.xmin)
    FROM consumer_inbox inbox JOIN outbox_messages USING (message_id)
    WHERE consumer = 'crm' AND topic = %s
"""


def measure(servers):
    agency, agents = AgencyFactory(open_enrollment=True), UserFactory.create_batch(50)
    run = partial(_median_delay, servers, agency, agents)
    runs = {
        "commit to crm, p50": partial(run, "publish_outbox"),
        "the same with no journal": partial(run, "shell", "-c", WITHOUT),
    }
    with override_settings(KAFKA={}):
        own, other = take_turns("ms", runs).values()
    added = Figure([a - b for a, b in zip(own.values, other.values, strict=True)])
    report("the journal adds", f"{added} ms")
    return {}


def _median_delay(servers, agency, agents, *publisher):
    committed = {}
    with servers.processes() as processes:
        processes.start(*publisher), processes.start("consume", "crm")
        AgencyFactory(), until(lambda: is_drained("crm"), pause=0.2)
        for number, agent in zip(paced(TRANSITIONS, RATE), cycle(agents)):
            if number // len(agents) % 2:
                membership = leave.leave_agency(actor=agent, company_id=agency.id)
            else:
                _, membership = join.become_agent(actor=agent, company_id=agency.id)
            committed[f"{membership.id}{membership.status}"] = time.time()
        until(lambda: is_drained("crm"), pause=0.2)
    applied = dict(db.query(DELAYS, [MEMBERSHIPS]))
    delays = [applied[key].timestamp() - at for key, at in committed.items()]
    return 1000 * statistics.median(delays[UNTIMED:])
