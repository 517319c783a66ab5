"""Sets up each new database connection, so that a silent network does no lasting harm."""

from typing import Any

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg import ConnectionInfo

SERVER_KEEPALIVES = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; "
    "SET tcp_keepalives_count = 3; SET tcp_user_timeout = 25000"
)
"""The statements that make the server drop a dead connection quickly.

By default it keeps one for two hours after its client has vanished, so a few network cuts would use
up `max_connections`. They are not start-up options, since PgBouncer refuses those.
"""


def prepare(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    with connection.wrap_database_errors:
        connection.connection.execute(SERVER_KEEPALIVES, prepare=False)
    try_first(connection.connection.info)


def try_first(answered: ConnectionInfo) -> None:
    """Move the host that answered to the front of the list of database hosts.

    Otherwise a silent host would cost every new connection a time-out.
    """
    database: dict[str, Any] = settings.DATABASES[DEFAULT_DB_ALIAS]
    hosts, ports = database["HOST"].split(","), str(database["PORT"]).split(",")
    if len(hosts) > 1:
        each = zip(hosts, ports * len(hosts) if len(ports) == 1 else ports, strict=True)
        its_names = {(answered.host, str(answered.port)), (answered.host, "")}
        in_order = sorted(each, key=lambda pair: pair not in its_names)
        database.update(
            HOST=",".join(host for host, _ in in_order), PORT=",".join(port for _, port in in_order)
        )
