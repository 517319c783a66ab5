"""Prometheus metrics. All are read from the database, so any web process gives the same."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from itertools import groupby
from operator import attrgetter

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from consumers import status
from consumers.notifications.models import Delivery
from memberships import counters, limits, queries
from memberships.access import KeyKind
from memberships.api import problems
from memberships.api.access import CHECKING_PATHS
from memberships.auth import sms_budget
from memberships.auth.authentication import identify
from memberships.errors import PermissionDenied, Refusal
from memberships.models import Job, Membership, RequestCount
from memberships.vocabulary import DeliveryStatus, JobKind, LeaveReason
from outbox import db, log
from outbox.models import BACKUP, Heartbeat, Installation
from pin_identity.middleware import tally
from pin_identity.middleware.anonymous_limits import unlimited


@unlimited
@require_safe
def view(request: HttpRequest) -> HttpResponse:
    try:
        _account, caller = identify(request.headers.get("Authorization", ""))
        if not (caller.reads_platform or caller.key is KeyKind.METRICS):
            raise PermissionDenied
    except Refusal as refusal:
        return problems.render(refusal)
    return HttpResponse(generate_latest(_FromDatabase()), content_type=CONTENT_TYPE_LATEST)


class _FromDatabase(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _requests()
        yield from _identity()
        yield from _codes()
        yield from _delivery()
        yield from _jobs()
        yield from _recovery()


def _requests() -> Iterator[Metric]:
    rows = list(RequestCount.objects.order_by("route", "method", "status"))
    answered = CounterMetricFamily(
        "pin_requests", "Requests answered.", labels=["route", "method", "status"]
    )
    for (route, method, status_code), alike in groupby(
        rows, attrgetter("route", "method", "status")
    ):
        answered.add_metric([route, method, str(status_code)], sum(each.number for each in alike))
    yield answered
    times = HistogramMetricFamily(
        "pin_request_seconds", "Time taken to answer.", labels=["route", "method"]
    )
    bounds = [*map(str, tally.BOUNDS), "+Inf"]
    for labels, group in groupby(rows, attrgetter("route", "method")):
        theirs = list(group)
        within = [sum(r.number for r in theirs if r.bucket <= at) for at in range(len(bounds))]
        buckets = list(zip(bounds, within, strict=True))
        times.add_metric(labels, buckets, sum(each.seconds for each in theirs))
    yield times
    # These are there from the start, since Prometheus sees no increase in a new series.
    failed = CounterMetricFamily("pin_requests_failed", "Answered 500 or 503.", labels=["status"])
    for code in (500, 503):
        failed.add_metric([str(code)], sum(each.number for each in rows if each.status == code))
    yield failed
    passed = (r.number for r in rows if r.route in CHECKING_PATHS and r.status == 204)
    yield CounterMetricFamily("pin_access_checks_passed", "Checks answered yes.", sum(passed))


def _identity() -> Iterator[Metric]:
    by_reason = dict(Membership.objects.values_list("leave_reason").annotate(Count("id")))
    yield CounterMetricFamily("pin_joins", "Memberships opened.", sum(by_reason.values()))
    exits = CounterMetricFamily("pin_exits", "Memberships ended.", labels=["reason"])
    for reason in LeaveReason.values:
        exits.add_metric([reason], by_reason.get(reason, 0))
    yield exits
    yield CounterMetricFamily("pin_conflicts", "Requests that lost a race.", counters.conflicts())
    failures = counters.timer_failures()
    yield CounterMetricFamily("pin_timer_failures", "Timed work that raised an error.", failures)
    overdue = queries.count_overdue_exits()
    yield GaugeMetricFamily("pin_terminations_overdue", "Due and not carried out.", overdue)
    late = queries.late_confirmations().values("membership").distinct().count()
    yield GaugeMetricFamily("pin_exits_unconfirmed", "Not confirmed in five minutes.", late)
    failed = Delivery.objects.filter(status=DeliveryStatus.FAILED).count()
    yield GaugeMetricFamily("pin_deliveries_failed", "SMS and e-mails given up on.", failed)


def _codes() -> Iterator[Metric]:
    budget, withheld = limits.CODES_TO_STRANGERS.most, counters.withheld_codes()
    yield GaugeMetricFamily("pin_stranger_sms_budget", "Codes to strangers allowed a day.", budget)
    yield GaugeMetricFamily("pin_stranger_sms_spent", "How many have gone.", sms_budget.spent())
    yield CounterMetricFamily("pin_codes_withheld", "Codes to strangers not sent.", withheld)


def _delivery() -> Iterator[Metric]:
    now, state = db.now(), status.read()
    yield GaugeMetricFamily("pin_outbox_depth", "Unpublished events.", state.outbox.events)
    yield GaugeMetricFamily("pin_outbox_age_seconds", "Age of the oldest.", state.outbox.seconds)
    yield GaugeMetricFamily("pin_outbox_stalled_keys", "Keys that back off.", state.stalled_keys)
    lags = state.lags.items()
    yield _gauge(
        "pin_consumer_lag_events",
        "Published events not yet handled.",
        "consumer",
        {name: lag.events for name, lag in lags},
    )
    yield _gauge(
        "pin_consumer_delay_seconds",
        "Time since the commit of the oldest event not yet handled, published or not.",
        "consumer",
        {name: max(lag.seconds, state.outbox.seconds) for name, lag in lags},
    )
    yield _gauge(
        "pin_sender_wait_seconds", "Age of the oldest unsent message.", "sender", state.waits
    )
    yield _gauge("pin_dead_letters", "Messages set aside.", "consumer", state.dead_letters)
    yield _gauge(
        "pin_worker_silence_seconds",
        "Time since the last heartbeat.",
        "worker",
        {
            name: (now - at).total_seconds() if at else float("inf")
            for name, at in state.beats.items()
        },
    )
    yield _gauge(
        "pin_integrity_problems",
        "Differences that the latest integrity check found.",
        "subject",
        {result.subject: result.problems for result in state.integrity},
    )


def _jobs() -> Iterator[Metric]:
    none = dict.fromkeys(JobKind.values, 0)
    for name, about, rows in [
        ("pin_jobs_due", "Jobs that wait for a worker.", Job.objects.filter(run_at__lte=db.now())),
        ("pin_jobs_failing", "Jobs whose last attempt failed.", Job.objects.exclude(error="")),
    ]:
        yield _gauge(
            name, about, "kind", none | dict(rows.values_list("kind").annotate(Count("id")))
        )


def _recovery() -> Iterator[Metric]:
    now, lost_at = db.now(), Installation.objects.get().record_lost_at
    yield GaugeMetricFamily(
        "pin_record_lag_events",
        "Published events that the second record is owed.",
        log.unrecorded(),
    )
    is_lost = bool(lost_at and now - lost_at < timedelta(days=1))
    yield GaugeMetricFamily("pin_record_lost", "1 for a day after it has lost events.", is_lost)
    for backup in Heartbeat.objects.filter(worker=BACKUP):
        age = (now - backup.at).total_seconds()
        yield GaugeMetricFamily("pin_backup_age_seconds", "Since the last backup ended.", age)
        yield GaugeMetricFamily("pin_backup_failed", "1 if it failed.", bool(backup.trouble))


def _gauge(name: str, about: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(name, about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
