"""After one refused wait, the requests that are queued behind it give up sooner."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from django.db import OperationalError, connection, transaction

from outbox import db, waits
from tests.support.waiting import until


def lock_timeout_of_a_write():
    with waits.in_request(), transaction.atomic():
        return db.query("SHOW lock_timeout")[0][0]


def test_a_lock_met_in_passing_holds_up_only_the_first_requests(postgres):
    assert lock_timeout_of_a_write() == "1s"
    with psycopg.connect(postgres.url) as holder:
        holder.execute("LOCK TABLE audit_log")
        with pytest.raises(OperationalError), waits.in_request(), transaction.atomic():
            db.query("SELECT FROM audit_log")
    assert lock_timeout_of_a_write() == "120ms"


def test_a_repeated_press_leaves_the_places_to_others(settings):
    settings.PIN_WEB_THREADS = 4
    with waits.place(), waits.place_behind_another(), waits.place():
        with pytest.raises(waits.NoPlaceError), waits.place_behind_another():
            pass
        with pytest.raises(waits.NoPlaceError), waits.place():
            pass


def test_a_lone_read_with_a_place_waits_out_a_locked_table(postgres):
    def read():
        with closing(connection), waits.in_request():
            return db.query("SELECT current_setting('lock_timeout'), count(*) FROM audit_log")

    has_waited = """
        SELECT FROM pg_stat_activity
        WHERE wait_event_type = 'Lock' AND query_start < now() - interval '1.2 s'
    """
    with ThreadPoolExecutor(1) as pool, psycopg.connect(postgres.url) as holder:
        holder.execute("LOCK TABLE audit_log")
        reading = pool.submit(read)
        until(lambda: reading.done() or db.query(has_waited))
    assert reading.result() == [("10s", 0)]
