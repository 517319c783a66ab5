import sys
from pathlib import Path

from pin_identity.local import programs

HERE = Path(__file__).parent
PACKAGES = ["django-jaiminho==2.2.1", "django>=5.2,<5.3", "psycopg[binary]", "confluent-kafka"]


def relay(servers):
    """A function that relays a copy of the outbox, and returns the seconds that the relay took."""
    venv = HERE.parent / ".peers" / "jaiminho"
    programs.run(sys.executable, "-m", "venv", venv)
    programs.run(venv / "bin" / "pip", "install", "--quiet", *PACKAGES)
    postgres = servers.postgres
    command = [venv / "bin" / "python", "-P", HERE / "jaiminho_relay.py"]
    addresses = [str(postgres.port), postgres.password, servers.kafka.address]
    return lambda: float(programs.run(*command, *addresses).split()[-1])
