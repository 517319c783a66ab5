"""The time to check a system against its list of users, as both it and the team grow tenfold."""

import io
import time
from functools import partial

from benchmarks.comparison import SIZES, person, team
from benchmarks.rounds import report, take_turns
from consumers.systems.models import Account
from outbox import db
from tests.support.api import Api, ok


def measure(servers):
    runs = {f"checking {rows:,} accounts": partial(_check, team(rows), rows) for rows in SIZES}
    db.query("ANALYZE")
    small, large = take_turns("ms", runs).values()
    report("20,000 accounts against 2,000", large / small)
    return {}


def _check(agency, rows):
    """A new system's first list, and then its second. One account in twenty is nobody's, and the
    second list has one in twenty switched off."""
    api, path = Api(agency.head), f"companies/{agency.id}/systems"
    system = f"{path}/{ok(api.post(path, {'name': 'CRM'}), 201)['id']}"
    milliseconds = 0
    for is_second in (False, True):
        lines = ["Логин;Телефон;ФИО;Активен"]
        for n in range(1, rows + 1):
            phone, name = person(rows + n + (50_000 if n % 20 == 2 else 0))
            lines.append(f"user{n};{phone};{name};{'Нет' if is_second and n % 20 == 0 else 'Да'}")
        file, started = io.BytesIO("\n".join(lines).encode()), time.perf_counter()
        ok(api.upload(f"{system}/check", file), 202)
        milliseconds += (time.perf_counter() - started) * 1000
    stored = Account.objects.filter(company_id=agency.id)
    found = [stored.filter(card_id=None).count(), stored.exclude(closed_at=None).count()]
    if found != [rows // 20] * 2:
        raise AssertionError(found)
    ok(api.call("DELETE", system), 204)
    return milliseconds
