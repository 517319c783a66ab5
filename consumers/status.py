"""How the delivery of events is doing, for the operator's page and for the metrics."""

from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Count

from consumers import integrity, progress
from consumers.definition import enabled
from consumers.models import DeadLetter, IntegrityResult
from consumers.progress import Lag
from outbox import db
from outbox.models import Heartbeat, StalledKey


@dataclass(frozen=True)
class Status:
    outbox: Lag
    stalled_keys: int
    lags: dict[str, Lag]
    dead_letters: dict[str, int]
    beats: dict[str, datetime | None]
    """The time of each worker's latest heartbeat, or None if it has never run."""
    integrity: list[IntegrityResult]
    troubles: dict[str, str] = field(default_factory=dict)
    """Kafka's latest refusal, for each worker that has one."""
    waits: dict[str, float] = field(default_factory=dict)
    """For each sender, how many seconds its oldest message has waited."""


def read() -> Status:
    consumers = enabled()
    [(depth, age)] = db.query(
        "SELECT count(*), coalesce(extract(epoch FROM now() - min(occurred_at)), 0)"
        " FROM outbox_messages WHERE position IS NULL"
    )
    letters = dict(DeadLetter.objects.values_list("consumer").annotate(Count("id")))
    heard = list(Heartbeat.objects.all())
    beats = {beat.worker: beat.at for beat in heard}
    now, senders = db.now(), dict(each.sender for each in consumers.values() if each.sender)
    return Status(
        waits={name: (now - (oldest() or now)).total_seconds() for name, oldest in senders.items()},
        outbox=Lag(depth, float(age)),
        stalled_keys=StalledKey.objects.count(),
        lags={name: progress.lag(consumer) for name, consumer in consumers.items()},
        dead_letters={name: letters.get(name, 0) for name in consumers},
        beats={name: beats.get(name) for name in ["publisher", "timers", *consumers, *senders]},
        troubles={beat.worker: beat.trouble for beat in heard if beat.trouble},
        integrity=list(
            IntegrityResult.objects.filter(subject__in=[integrity.IDENTITY, *consumers])
        ),
    )
