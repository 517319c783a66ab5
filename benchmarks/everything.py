"""Every route of the API and every page of both sites, on a small agency and on a large one.

They are found as the isolation tests find them, so a new one is timed without asking to be. Each
runs in this process, through Django's test client, and whatever it writes is rolled back.
"""

import statistics
import time
from contextlib import closing
from functools import partial

from django.test import override_settings

from benchmarks import grown
from benchmarks.rounds import Figure, report
from memberships.backoffice.base.site import OPERATOR, site
from tests.support import portal_pages
from tests.support.factories import OperatorFactory, hire, office_head
from tests.support.gateway import Gateway
from tests.support.pages import every_page, furnished
from tests.support.pipeline import Pipeline
from tests.support.route_calls import tried
from tests.support.route_world import route_world
from tests.support.routes import ROUTES, C
from tests.support.sign_in import at_home, signed_in

SMALL, LARGE, TIMES, SHOWN = 2000, 200_000, 5, 10
"""Agents on the platform. A tenth of them work in the agency."""
ROSTER = f"GET {C}/agents"
_BY_PREFERENCE = ("head", "operator", "agent", "colleague", "outsider", "service")


def measure(servers):
    with Gateway() as sms, override_settings(PIN_SMS_URL=f"json://{sms.address}/{{phone}}"):
        world, operator = furnished("Marker"), OperatorFactory()
        pages, agency = every_page(world), world.agency
        calls = _routes(agency, operator, sms) | _portal(agency)
        grown.grow(agency, 1, SMALL)
        calls |= _pages(agency, pages, operator)
        small = {name: _median_ms(call) for name, call in calls.items()}
        grown.grow(agency, SMALL + 1, LARGE)
        large = {name: _median_ms(call) for name, call in calls.items()}
        reads = [name for name in calls if name.startswith("GET")]
        for title, names in (("reads", reads), ("writes", calls.keys() - reads)):
            report(f"the slowest of {len(names)} {title}", "ms, small and large")
            for name in sorted(names, key=large.get, reverse=True)[:SHOWN]:
                print(f"  {small[name]:6.1f} {large[name]:7.1f}  {name}")
        report("the API's roster", f"{small[ROSTER]:.1f} {large[ROSTER]:.1f}")
        slowest = calls[max(reads, key=large.get)]
        ratios = [_median_ms(slowest) / _median_ms(calls[ROSTER]) for _ in range(TIMES)]
    return {"slowest_read_vs_roster": Figure(ratios)}


def _routes(agency, operator, sms):
    with closing(Pipeline()) as pipeline:
        callers, [values, *_others] = route_world(agency, hire(agency), operator, pipeline, sms)
    return {
        f"{method} {path}": partial(
            tried,
            callers[next(each for each in _BY_PREFERENCE if each in allowed)],
            method,
            path,
            body,
            values,
        )
        for method, path, allowed, body in ROUTES
        if allowed  # `/access/forward` passes nobody without PIN_ROUTES. It has a part of its own.
    }


def _pages(agency, addresses, operator):
    """As a head, or as an operator where it needs one, and as an office's head where they may."""
    needs = {route.name: route.callback.needs for route in site.get_urls()}
    boss = office_head(agency, agency.offices.get(name=grown.FIRST_OFFICE))
    heads, operators, bosses = map(signed_in, (agency.head, operator, boss))
    calls = {}
    for name, address in addresses.items():
        client = operators if needs.get(name) == OPERATOR else heads
        calls[f"GET back-office: {name}"] = partial(_get, client, address)
        if _get(bosses, address) == 200:
            calls[f"GET back-office, as an office's head: {name}"] = partial(_get, bosses, address)
    return calls


def _portal(agency):
    client = at_home(agency.memberships.earliest("joined_at").agent_user)
    addresses = portal_pages.every_url(agency)
    return {f"GET portal: {name}": partial(_get, client, each) for name, each in addresses.items()}


def _get(client, address):
    return client.get(address).status_code


def _median_ms(call):
    times = []
    for _ in range(1 + TIMES):
        started = time.perf_counter()
        if (status := call()) >= 500:
            raise AssertionError(f"{call}: {status}")
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times[1:])
