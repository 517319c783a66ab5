"""Every test commits to a real PostgreSQL, since deferred triggers and races need real commits."""

import gc
import os
from dataclasses import replace
from types import SimpleNamespace

import pytest
from django.db import connection
from django.urls import reverse
from django.utils import translation
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from memberships import limits
from outbox import waits
from pin_identity.local.kafka import Kafka
from pin_identity.local.keycloak import Keycloak
from pin_identity.local.programs import StartupError
from tests.support import servers
from tests.support.browser import chromium
from tests.support.factories import AgencyFactory, OperatorFactory, add_office, hire, office_head
from tests.support.gateway import Gateway
from tests.support.pipeline import Pipeline, empty_topics
from tests.support.processes import Processes
from tests.support.sign_in import signed_in

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")

# A test's broker lives too briefly to repay the optimising compiler.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")


_BY_CASE = {"kafka": "broker", "keycloak": "keycloak"}
"""A test with one of these words in its parameters asks for that server as it runs."""


def pytest_collection_modifyitems(items):
    """`make check` leaves out what needs Kafka, a browser or another process.

    Those tests come first, grouped by server, so that few workers start one, and no long test
    is left to run alone at the end.
    """
    servers_first = ["broker", "keycloak", "processes"]

    def needs(item):
        case = getattr(getattr(item, "callspec", None), "id", "")
        by_case = [server for word, server in _BY_CASE.items() if word in case]
        return [*item.fixturenames, *by_case]

    items.sort(key=lambda item: [server not in needs(item) for server in servers_first])
    for item in items:
        if set(servers_first) & set(needs(item)):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def postgres(django_db_blocker):
    off = ["fsync", "synchronous_commit", "full_page_writes", "autovacuum"]
    with servers.postgres(**dict.fromkeys(off, "off")) as server, django_db_blocker.unblock():
        servers.connect_django(server)
        reverse("schema")  # The routes are loaded before a test can switch a context off.
        gc.collect()
        gc.freeze()  # What has been imported stays, so the collector need not walk it again.
        yield server
        connection.close()


@pytest.fixture(scope="session")
def keycloak(tmp_path_factory):
    server = Keycloak(tmp_path_factory.mktemp("keycloak") / "log")
    try:
        server.start()
    except StartupError as error:
        servers.unavailable(f"No Keycloak: {str(error).splitlines()[0]}")
    yield server
    server.stop()


@pytest.fixture(autouse=True)
def _empty_database(postgres, settings, tmp_path):
    settings.PIN_LIVENESS_DIR = tmp_path / "liveness"
    settings.PIN_JOURNAL_DIR = tmp_path / "journal"
    yield
    translation.deactivate()
    waits._hurry.until = 0
    # A sound connection is kept, since a new one must plan every trigger again.
    if connection.in_atomic_block or not connection.is_usable():
        connection.close()
    servers.empty_database()


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    server = Kafka(tmp_path_factory.mktemp("kafka"))
    try:
        server.start()
    except StartupError as error:
        servers.unavailable(f"No Kafka broker: {str(error).splitlines()[0]}")
    yield server
    server.stop()


@pytest.fixture
def kafka(broker, settings):
    """Empty topics and new consumer groups."""
    settings.KAFKA = {"bootstrap.servers": broker.address}
    empty_topics()
    return broker


@pytest.fixture
def pipeline():
    """The real publisher and consumers, on Kafka if the test has asked for it first."""
    running = Pipeline()
    yield running
    running.close()


@pytest.fixture(params=["database", "kafka"])
def any_transport(request):
    if request.param == "kafka":
        request.getfixturevalue("kafka")


@pytest.fixture
def processes(postgres, tmp_path):
    with Processes(postgres, tmp_path) as started:
        yield started
        started.kill()


@pytest.fixture
def sms(settings):
    with Gateway() as gateway:
        settings.PIN_SMS_URL = f"json://{gateway.address}/{{phone}}"
        yield gateway


@pytest.fixture
def program(settings):
    """What a webhook calls."""
    settings.PIN_WEBHOOK_PRIVATE_HOSTS = ["127.0.0.1"]
    with Gateway() as listening:
        yield listening


@pytest.fixture
def browse(processes, sms, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright keeps an event loop here.
    with chromium(processes.serve().url) as open_page:
        yield open_page


@pytest.fixture
def agency():
    return AgencyFactory()


@pytest.fixture
def head(agency):
    return agency.head


@pytest.fixture
def agent(agency):
    return hire(agency)


@pytest.fixture
def operator():
    return OperatorFactory()


@pytest.fixture
def lower(monkeypatch):
    def limit(name, most):
        monkeypatch.setattr(limits, name, replace(getattr(limits, name), most=most))

    return limit


@pytest.fixture
def two(agency):
    """Two offices, each with a head and an agent."""
    north, south = add_office(agency, "Север"), add_office(agency, "Юг")
    return SimpleNamespace(
        north=north,
        south=south,
        north_head=office_head(agency, north),
        south_head=office_head(agency, south),
        northerner=hire(agency, card={"office": "Север"}, full_name="Северов Иван"),
        southerner=hire(agency, card={"office": "Юг"}, full_name="Южин Пётр"),
    )


@pytest.fixture
def office(head):
    return signed_in(head)
