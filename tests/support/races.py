"""Runs calls at once, each on a thread and a connection of its own."""

import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from django.db import connection, transaction

from memberships import access
from outbox import db, waits
from tests.support.waiting import until


def _outcome(call):
    try:
        return call()
    except Exception as error:
        return error
    finally:
        connection.close()


def race(*calls):
    """Each call's result, or what it raised."""
    start = threading.Barrier(len(calls))

    def together(call):
        connection.ensure_connection()
        start.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: _outcome(lambda: together(call)), calls))


def waiting_for_locks():
    return db.query("SELECT count(*) FROM pg_locks WHERE NOT granted")[0][0]


def behind(first, *calls):
    """Do `first`, queue the calls behind its locks in this order, and only then commit it."""
    # A request that gave up its first, brief try would queue again, behind a later one.
    with mock.patch.object(waits, "BRIEF_SECONDS", 20), ThreadPoolExecutor(len(calls)) as pool:
        with transaction.atomic():
            first()
            running = []
            for call in calls:
                running.append(pool.submit(_outcome, call))
                until(lambda: waiting_for_locks() + sum(r.done() for r in running) >= len(running))
        return [each.result() for each in running]


def queued_on(user, *calls):
    """Every call reads the old state before any of them can write."""
    return behind(lambda: access.lock_users(user.id), *calls)
