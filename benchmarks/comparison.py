"""The time to compare a staff list with the team, as both grow tenfold."""

import io
import time
from datetime import timedelta
from functools import partial

from benchmarks.rounds import report, take_turns
from memberships.operations.import_history import Period, import_history
from outbox import db
from tests.support.api import Api, ok
from tests.support.factories import AgencyFactory

SIZES = (2000, 20_000)
_SYLLABLES = ("ба", "ве", "ги", "до", "жу", "за", "ке", "ли", "мо", "ну")


def measure(servers):
    runs = {f"comparing {rows:,} rows": partial(_compare, team(rows), rows) for rows in SIZES}
    db.query("ANALYZE")
    small, large = take_turns("ms", runs).values()
    report("20,000 rows against 2,000", large / small)
    return {}


def person(number):
    surname = "".join(_SYLLABLES[int(digit)] for digit in f"{number:05}").capitalize()
    return f"+7996{number:07}", f"{surname}ва Анна"


def team(rows):
    agency, joined = AgencyFactory(), db.now() - timedelta(days=400)
    periods = [Period(n, *person(rows + n), joined, None, None) for n in range(1, rows + 1)]
    import_history(company_id=agency.id, periods=periods)
    return agency


def _compare(agency, rows):
    """Of each twenty people, one is dismissed, one is renamed, and one gives way to a newcomer."""
    lines, yesterday = ["Телефон;ФИО;Дата увольнения"], db.now() - timedelta(days=1)
    for n in range(1, rows + 1):
        phone, name = person(rows + n + (50_000 if n % 20 == 2 else 0))
        left = f"{yesterday:%d.%m.%Y}" if n % 20 == 0 else ""
        lines.append(f"{phone};{name}{' Ильинична' * (n % 20 == 1)};{left}")
    api, file = Api(agency.head), io.BytesIO("\n".join(lines).encode())
    started = time.perf_counter()
    answer = ok(api.upload(f"companies/{agency.id}/staff-comparison", file))
    milliseconds = (time.perf_counter() - started) * 1000
    found = [len(answer[group]) for group in ("dismissed", "changed", "new", "absent")]
    if found != [rows // 20] * 4:
        raise AssertionError(found)
    return milliseconds
