import logging
import random
import re
from pathlib import Path
from uuid import UUID, uuid4

from django.db import transaction

from memberships.contracts import MembershipChanged
from outbox import db
from outbox.enqueue import enqueue
from tests.support import servers
from tests.support.pipeline import MEMBERSHIPS, empty_topics, read_topics

POSTGRES = {
    "fsync": "on",
    "shared_buffers": "1GB",
    "max_wal_size": "8GB",
    "wal_level": "logical",  # for Debezium
    "shared_preload_libraries": "pg_stat_statements",  # to count an idle stack's
    "track_commit_timestamp": "on",  # to time a consumer's effect
}
KEYS = 20_000

logging.disable(logging.INFO)


def start_afresh():
    servers.empty_database()
    db.query("VACUUM FULL")
    empty_topics()


def empty_outbox():
    db.query("TRUNCATE outbox_messages")
    empty_topics()


def peak_megabytes(process):
    """Raises IndexError once the process has exited."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) // 1024


def fill_outbox(size, keys=KEYS):
    """Membership events in one transaction, with their keys in a seeded random order."""
    chance, at, company = random.Random(1), db.now(), uuid4()
    agents = [UUID(int=chance.getrandbits(128)) for _ in range(keys)]
    order = [agents[number % keys] for number in range(size)]
    chance.shuffle(order)
    with transaction.atomic():
        for start in range(0, size, 10_000):
            events = [
                MembershipChanged(
                    uuid4(), agent, company, "Active", at, invitation_id=uuid4(), version=1
                )
                for agent in order[start : start + 10_000]
            ]
            enqueue(events, at=at)


def fill_in_small_transactions(size, keys):
    """As transitions write it: three events to a transaction."""
    source = f"backlog_{size}_{keys}"
    if db.query("SELECT to_regclass(%s)", [source]) == [(None,)]:
        # The temporary table hides the real one from `enqueue`, and is then kept for next time.
        db.query("CREATE TEMP TABLE outbox_messages (LIKE public.outbox_messages INCLUDING ALL)")
        fill_outbox(size, keys)
        db.query(f"ALTER TABLE pg_temp.outbox_messages RENAME TO {source}")
    db.query(
        f"""DO $$ BEGIN
            FOR n IN 1..{size} BY 3 LOOP
                SET LOCAL synchronous_commit = off;
                INSERT INTO public.outbox_messages
                SELECT * FROM {source} WHERE id BETWEEN n AND n + 2;
                COMMIT;
            END LOOP;
        END $$"""
    )


def check_delivered(servers):
    """Every row of the outbox is in Kafka, with its payload, and in its key's order."""
    sent, received = {}, {}
    for key, payload in db.query(
        "SELECT key, payload FROM outbox_messages WHERE topic = %s ORDER BY id", [MEMBERSHIPS]
    ):
        sent.setdefault(key, []).append(payload)
    for message in read_topics(servers.kafka.address, MEMBERSHIPS):
        received.setdefault(message.key().decode(), []).append(message.value().decode())
    if not sent or sent != received:
        raise AssertionError("A contender did not deliver every message, once and in order.")
