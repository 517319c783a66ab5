"""What each new connection to the database does, so that a silent network does no lasting harm."""

from typing import Any

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg import ConnectionInfo

SERVER_KEEPALIVES = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; "
    "SET tcp_keepalives_count = 3; SET tcp_user_timeout = 25000"
)
"""By default the server keeps a connection for two hours after its client gave up on it unheard.

A few cuts would then use up `max_connections`. These are not start-up options, which PgBouncer
refuses.
"""


def prepare(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    with connection.wrap_database_errors:
        connection.connection.execute(SERVER_KEEPALIVES, prepare=False)
    try_first(connection.connection.info)


def try_first(answered: ConnectionInfo) -> None:
    """Of several hosts, one that is silent costs every new connection its time-out."""
    database: dict[str, Any] = settings.DATABASES[DEFAULT_DB_ALIAS]
    hosts, ports = database["HOST"].split(","), str(database["PORT"]).split(",")
    if len(hosts) > 1:
        each = zip(hosts, ports * len(hosts) if len(ports) == 1 else ports, strict=True)
        its_names = {(answered.host, str(answered.port)), (answered.host, "")}
        in_order = sorted(each, key=lambda pair: pair not in its_names)
        database.update(
            HOST=",".join(host for host, _ in in_order), PORT=",".join(port for _, port in in_order)
        )
