"""The state folder: generated settings, and a private database that commands share."""

import fcntl
import os
import secrets
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from pin_identity.local import postgres, programs

_ELSEWHERE = Path("/var/lib/pin-identity")


def read_env(folder: Path) -> dict[str, str]:
    path = folder / "env"
    return dict(
        line.split("=", 1) for line in shlex.split(path.read_text() if path.exists() else "")
    )


def update_env(folder: Path, **changes: str) -> dict[str, str]:
    """Change the stored settings, and return them all. An empty value removes a setting.

    A shell can source the file.
    """
    stored = {name: value for name, value in (read_env(folder) | changes).items() if value}
    draft = folder / "env.new"
    draft.touch(mode=0o600)
    draft.write_text("".join(f"{name}={shlex.quote(value)}\n" for name, value in stored.items()))
    draft.replace(folder / "env")
    return stored


@contextmanager
def private_database(folder: Path) -> Iterator[dict[str, str]]:
    """Start the private database unless it is running, and yield the stored settings.

    The last process to leave stops the database.
    """
    try:
        programs.make_passable(folder)
        users = (folder / "users.lock").open("a")
    except OSError as error:
        raise programs.StartupError(f"Cannot keep state in {folder}: {error.strerror}.") from error
    with users:
        with programs.locked(folder / "startup.lock"):
            fcntl.flock(users, fcntl.LOCK_SH)
            stored = read_env(folder) or _generate(folder)
            url = urlsplit(stored["DATABASE_URL"])
            data = Path(stored.get("PIN_POSTGRES_DIR") or folder / "postgres")
            server = postgres.Postgres(data, url.password or "", url.port or 0)
            if not server.is_running():
                if not data.is_relative_to(folder):
                    sys.stderr.write(f"PostgreSQL cannot enter {folder}; its data is in {data}\n")
                server.port = programs.free_port(server.port)
                stored = update_env(folder, DATABASE_URL=server.url)
                server.start()
        owner = os.getpid()
        try:
            yield stored
        finally:
            if os.getpid() == owner:  # A forked web worker leaves through here too.
                with programs.locked(folder / "startup.lock"):
                    try:
                        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        pass
                    else:
                        server.stop()
                    fcntl.flock(users, fcntl.LOCK_UN)


def _generate(folder: Path) -> dict[str, str]:
    elsewhere = ""
    if not postgres.can_reach(folder):
        elsewhere = str(programs.make_passable(_ELSEWHERE) / secrets.token_hex(8))
    server = postgres.Postgres(folder, secrets.token_hex(16), programs.free_port())
    return update_env(
        folder,
        DATABASE_URL=server.url,
        SECRET_KEY=secrets.token_urlsafe(48),
        PIN_PUBLIC_URL="http://127.0.0.1:8000",
        ALLOWED_HOSTS="127.0.0.1,localhost",
        PIN_LIVENESS_DIR=str(folder / "liveness"),
        PIN_POSTGRES_DIR=elsewhere,
    )
