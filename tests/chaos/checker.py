"""Compares the clients' record, the topics as read afresh, and the tables."""

import json
from collections import Counter, defaultdict

from consumers import integrity
from outbox import db
from outbox.contract import contracts
from tests.support.pipeline import MEMBERSHIPS, read_topics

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
    WHERE kind IS NOT NULL"""
_NOTICES = """
    SELECT recipient_id, membership_id, kind FROM notifications
    WHERE kind IN ('joined', 'left', 'excluded')"""
_DRIFT = {
    "a dead letter": "SELECT error FROM consumer_dead_letters",
    "a roster entry": """
        SELECT coalesce(id, membership_id) FROM agent_memberships m
        FULL JOIN crm_roster r ON r.membership_id = m.id
        WHERE (m.status, m.left_at) IS DISTINCT FROM (r.status, r.ends_at)""",
    "a leaver who takes part": """
        SELECT p.process_id FROM crm_participants p JOIN agent_memberships m ON m.id = membership_id
        WHERE m.status = 'Left' AND p.removed_at IS NULL""",
    "a commission's status": """
        SELECT c.id FROM rewards_commissions c WHERE (c.status = 'Accrued') <> EXISTS (
            SELECT FROM agent_memberships m
            WHERE (m.agent_user_id, m.company_id) = (c.agent_user_id, c.company_id)
              AND tstzrange(joined_at, left_at) @> c.closed_at)""",
}


def check(record, broker_address):
    firsts = {}
    for message in read_topics(broker_address, *contracts()):
        firsts.setdefault(dict(message.headers())["MessageId"].decode(), message)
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
    enqueued = {row[0] for row in db.query("SELECT message_id::text FROM outbox_messages")}
    committed = defaultdict(list)
    for agent, *transition in db.query(_ORDER):
        if tuple(transition) in events:
            committed[agent].append(tuple(transition))
    due, notices = Counter(db.query(_NOTICES_DUE)), Counter(db.query(_NOTICES))
    won = Counter((deal, *details) for deal, details in record.won.items())
    listed = Counter(
        db.query("SELECT id::text, agent_user_id::text, amount FROM rewards_commissions")
    )

    return {
        "lost": [
            *((told | stored) - set(events)),
            *(enqueued - set(firsts)),
            *(due - notices),
            *(won - listed),
        ],
        "phantom": [*(set(events) - (told & stored)), *(set(firsts) - enqueued)],
        "reordered": [
            *(
                agent
                for agent, sequence in delivered.items()
                if [t for t in dict.fromkeys(sequence) if t in stored] != committed[agent]
            ),
            *(aggregate for aggregate, seen in versions.items() if seen != sorted(seen)),
        ],
        "double_effects": [
            *(transition for transition, count in events.items() if count > 1),
            *(notices - due),
            *(listed - won),
        ],
        "drift": [
            *(problem for problems in integrity.check() for problem in problems),
            *(f"{what}: {row[0]}" for what, sql in _DRIFT.items() for row in db.query(sql)),
        ],
    }
