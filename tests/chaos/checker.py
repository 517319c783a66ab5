"""Compares the clients' record, the topics as read afresh, and the tables."""

import json
from collections import Counter, defaultdict

from consumers import integrity
from outbox import db
from outbox.contract import contracts
from tests.support.pipeline import MEMBERSHIPS, read_topics

KINDS = ("lost", "phantom", "reordered", "double_effects", "drift", "admitted_after_exit")
KINDS += ("wrongly_closed", "wrongly_shown_closed")

_TRANSITIONS = """
    SELECT id::text, 'Active' FROM agent_memberships
    UNION ALL SELECT id::text, 'Left' FROM agent_memberships WHERE status = 'Left'"""
# The audit log is written under the agent's lock too, so it tells the true order independently.
_ORDER = """
    SELECT subject_id::text, data->>'membershipId',
        CASE action WHEN 'membership.joined' THEN 'Active' ELSE 'Left' END
    FROM audit_log WHERE action LIKE 'membership.%%' ORDER BY id"""
_NOTICES_DUE = """
    SELECT reader, m.id, kind FROM agent_memberships m
    JOIN role_assignments head ON head.company_id = m.company_id AND head.role = 'agency_head',
    unnest(ARRAY[m.agent_user_id, head.user_id]) AS reader,
    unnest(ARRAY['joined', CASE leave_reason
        WHEN 'SelfLeave' THEN 'left' WHEN 'ExcludedByAgency' THEN 'excluded' END]) AS kind
    WHERE kind IS NOT NULL AND reader NOT IN (SELECT id FROM users WHERE erased_at IS NOT NULL)"""
# The head of an office is told by where the agent is posted when the consumer comes to the event.
_NOTICES = """
    SELECT recipient_id, membership_id, kind FROM notifications
    WHERE kind IN ('joined', 'left', 'excluded')
      AND recipient_id NOT IN (SELECT id FROM users WHERE erased_at IS NOT NULL)
      AND recipient_id NOT IN (SELECT user_id FROM role_assignments WHERE role = 'office_head')"""
_OF_THE_ERASED = """
    SELECT m.id::text FROM agent_memberships m JOIN users ON users.id = agent_user_id
    WHERE erased_at IS NOT NULL"""
_RIGHTS_WITH_NO_SOURCE = """
    SELECT user_id, held FROM access_effective_rights rights, jsonb_array_elements(roles) AS held
    WHERE NOT EXISTS (
        SELECT FROM role_assignments WHERE user_id = rights.user_id
          AND role = held->>0 AND company_id::text IS NOT DISTINCT FROM held->>1)"""
_DRIFT = {
    "a dead letter": "SELECT error FROM consumer_dead_letters",
    "a roster entry": """
        SELECT coalesce(id, membership_id) FROM agent_memberships m
        FULL JOIN crm_roster r ON r.membership_id = m.id
        WHERE (m.status, m.left_at) IS DISTINCT FROM (r.status, r.ends_at)""",
    "a leaver who takes part": """
        SELECT p.process_id FROM crm_participants p JOIN agent_memberships m ON m.id = membership_id
        WHERE m.status = 'Left' AND p.removed_at IS NULL""",
    "live work with no working Executor and no flag": """
        SELECT id FROM crm_processes work WHERE status = 'Active' AND NOT needs_reassignment
        AND NOT EXISTS (
            SELECT FROM crm_participants p JOIN role_assignments held ON user_id = p.agent_user_id
            LEFT JOIN agent_memberships m ON m.id = membership_id
            WHERE process_id = work.id AND p.role = 'Executor' AND removed_at IS NULL
              AND held.company_id = origin_agency_company_id AND m.left_at IS NULL)""",
    "an exit that a system has not confirmed": """
        SELECT membership_id, name FROM exit_confirmations WHERE confirmed_at IS NULL""",
    "a commission's status": """
        SELECT c.id FROM rewards_commissions c WHERE (c.status IN ('Accrued', 'Paid')) <> EXISTS (
            SELECT FROM agent_memberships m
            WHERE (m.agent_user_id, m.company_id) = (c.agent_user_id, c.company_id)
              AND tstzrange(joined_at, left_at) @> c.closed_at)""",
}


def check(record, broker_address):
    """What was found, by kind of damage."""
    firsts = {}
    for message in read_topics(broker_address, *contracts()):
        firsts.setdefault(dict(message.headers())["MessageId"].decode(), message)
    damage = {kind: [] for kind in KINDS}
    for found in (
        _events(record, firsts),
        *(mail.damage() for mail in record.mails),
        _webhooks(record, firsts),
        _notices(),
        _money(record),
        _rights(record),
        _admissions(record),
        _tables(),
    ):
        for kind, what, items in found:
            damage[kind] += [f"{what}: {item}" for item in items]
    return damage


def _events(record, firsts):
    delivered, versions = defaultdict(list), defaultdict(list)
    for message in firsts.values():
        event, contract = json.loads(message.value()), contracts()[message.topic()]
        aggregate = event[contract.aggregate_field.title().replace("_", "")]
        versions[message.topic(), aggregate].append(event["Version"])
        if message.topic() == MEMBERSHIPS:
            delivered[message.key().decode()].append((aggregate, event["Status"]))
    events = Counter(transition for sequence in delivered.values() for transition in sequence)
    told = record.acknowledged | {(membership, "Left") for membership in record.scheduled}
    stored = set(db.query(_TRANSITIONS))
    # Once erased, a person cannot ask again for an answer that they missed.
    unheard = {row[0] for row in db.query(_OF_THE_ERASED)}
    real = {each for each in stored if each in told or each[0] in unheard}
    enqueued = {row[0] for row in db.query("SELECT message_id::text FROM outbox_messages")}
    committed = defaultdict(list)
    for agent, *transition in db.query(_ORDER):
        if tuple(transition) in events:
            committed[agent].append(tuple(transition))
    disordered = [
        agent
        for agent, sequence in delivered.items()
        if [each for each in dict.fromkeys(sequence) if each in stored] != committed[agent]
    ]
    yield "lost", "a transition", (told | stored) - set(events)
    yield "lost", "an event", enqueued - set(firsts)
    yield "phantom", "a transition", set(events) - real
    yield "phantom", "an event", set(firsts) - enqueued
    yield "reordered", "an agent's transitions", disordered
    yield "reordered", "versions", [of for of, seen in versions.items() if seen != sorted(seen)]
    yield "double_effects", "a transition", [each for each, count in events.items() if count > 1]


def _webhooks(record, firsts):
    if record.hooked is None:
        return
    keys = {id_: m.key() for id_, m in firsts.items() if m.topic() == MEMBERSHIPS}
    due, came = defaultdict(list), defaultdict(list)
    for id_, key in keys.items():
        due[key].append(id_)
    for id_ in dict.fromkeys(record.hooked):
        came[keys.get(id_)].append(id_)
    yield "lost", "a webhook", set(keys) - set(record.hooked)
    yield "phantom", "a webhook", came.pop(None, [])
    yield "reordered", "webhooks", [k for k in came if came[k] != sorted(came[k], key=due[k].index)]


def _notices():
    due, notices = Counter(db.query(_NOTICES_DUE)), Counter(db.query(_NOTICES))
    yield "lost", "a notification", due - notices
    yield "double_effects", "a notification", notices - due


def _money(record):
    rows = db.query("SELECT id::text, agent_user_id::text, amount FROM rewards_commissions")
    listed = {deal: tuple(details) for deal, *details in rows}
    entries = db.query("SELECT commission_id::text, amount FROM rewards_ledger")
    entered = Counter(deal for deal, _amount in entries)
    wrong = [deal for deal in listed.keys() & record.won if listed[deal] != record.won[deal]]
    wrong += [
        deal for deal, amount in entries if deal in record.won and amount != record.won[deal][1]
    ]
    yield "lost", "a commission", record.won.keys() - listed
    yield "lost", "a payment", record.paid - entered.keys()
    yield "phantom", "an accrual with no source", listed.keys() - record.won
    yield "phantom", "a payment", entered.keys() - record.paid
    yield "double_effects", "a payment", [deal for deal, count in entered.items() if count > 1]
    yield "drift", "a wrong amount", wrong


def _rights(record):
    periods = defaultdict(list)
    for id_, agent, agency, joined_at in db.query(
        "SELECT id::text, agent_user_id, company_id, joined_at FROM agent_memberships"
    ):
        periods[agent, agency].append((joined_at, record.exits.get(id_)))
    late = [
        (agent, agency, sent)
        for agent, agency, sent, answered in record.served
        if not any(
            joined_at < answered and (ended is None or ended > sent)
            for joined_at, ended in periods[agent, agency]
        )
    ]
    yield "phantom", "a request served after the exit", late
    yield "phantom", "a right with no source", db.query(_RIGHTS_WITH_NO_SOURCE)


def _admissions(record):
    """Checks that began after an exit or a pause, and said yes before any readmission began.

    A readmission counts unless it had ended before that exit or pause began.
    """
    admitted = _by_agent_and_agency(record.admitted)
    for what, closings, openings in [
        ("a yes after an exit", record.departures, record.joins),
        ("a yes during a pause", record.pauses, record.joins + record.resumptions),
    ]:
        opened, late = _by_agent_and_agency(openings), []
        for pair, calls in _by_agent_and_agency(closings).items():
            for closed in calls:
                again = [each.began for each in opened[pair] if each.ended >= closed.began]
                late += [
                    yes
                    for yes in admitted[pair]
                    if yes.began > closed.ended and all(yes.ended < began for began in again)
                ]
        yield "admitted_after_exit", what, dict.fromkeys(late)


def _by_agent_and_agency(calls):
    grouped = defaultdict(list)
    for call in calls:
        grouped[call.agent_id, call.agency_id].append(call)
    return grouped


def _tables():
    yield "drift", "check_integrity", [each for found in integrity.check() for each in found]
    for what, sql in _DRIFT.items():
        yield "drift", what, db.query(sql)
