"""Runs in jaiminho's own environment. Its signing is off, and its sender flushes at once."""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

import django
from confluent_kafka import Producer
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from jaiminho.send import save_to_outbox

port, password, broker = sys.argv[1:]


@save_to_outbox
def send(payload, topic, key, headers):
    producer.produce(topic, payload, key, headers=headers)
    producer.flush()


def main():
    database = {"NAME": "pin", "USER": "pin", "PASSWORD": password, "HOST": "127.0.0.1"}
    settings.configure(
        SECRET_KEY="benchmark",
        INSTALLED_APPS=["jaiminho"],
        DATABASES={
            "default": {"ENGINE": "django.db.backends.postgresql", "PORT": port, **database}
        },
        JAIMINHO_CONFIG={
            "PUBLISH_STRATEGY": "keep-order",
            "SIGN_EVENTS": False,
            "VERIFY_EVENTS_SIGNATURE": False,
        },
    )
    django.setup()
    call_command("migrate", verbosity=0)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("TRUNCATE jaiminho_event")
        cursor.execute("SELECT payload, topic, key, headers::text FROM outbox_messages ORDER BY id")
        for *message, headers in cursor.fetchall():
            send(*message, json.loads(headers))
    producer.list_topics()
    started = time.perf_counter()
    import_module("jaiminho.relayer").EventRelayer().relay()
    print(time.perf_counter() - started)


if __name__ == "__main__":
    # Imported by name, so that jaiminho stores a reference to `send` and not a copy of it.
    sys.path.append(str(Path(__file__).parent))
    import_module("jaiminho_relay").main()
else:
    producer = Producer({"bootstrap.servers": broker, "acks": "all", "linger.ms": 0})
