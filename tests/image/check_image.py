"""`make image-test`. It is not named like the other tests, so that the suite leaves it out.

Compose resolves its file, and each of PIN's services then runs in the image with the command, the
settings and the health check that it was given. PostgreSQL and Kafka are this machine's own.
"""

import json
import os
import secrets
import shutil
import subprocess
from contextlib import ExitStack

import psycopg
import pytest

from pin_identity.local import programs
from tests.image import engines
from tests.support import servers
from tests.support.manual import CLEAN, run_examples
from tests.support.processes import ROOT
from tests.support.waiting import until

PASSWORD = "a/b@c:d#e?f%g"
OURS = ["migrate", "topics", "web", "publisher", "consumers", "timers"]


def resolved(folder, **settings):
    """The compose file, with these settings in its `.env`."""
    settings = {"SECRET_KEY": secrets.token_hex(32), "POSTGRES_PASSWORD": PASSWORD, **settings}
    (folder / ".env").write_text("".join(f"{name}='{value}'\n" for name, value in settings.items()))
    shutil.copy(ROOT / "compose.yaml", folder)
    shutil.copytree(ROOT / "deploy", folder / "deploy", dirs_exist_ok=True)
    shell = CLEAN | {"DATABASE_URL": "postgres:///of-another-project", "PGPASSWORD": "another"}
    compose = programs.on_path("docker-compose")
    compose = compose or programs.from_conda_forge("docker-compose") / "docker-compose"
    return json.loads(programs.run(compose, "config", "--format=json", cwd=folder, env=shell))


@pytest.fixture(scope="module")
def engine():
    if not (found := engines.find(os.environ.get("ENGINE"))):
        pytest.fail("None of Docker, Podman and buildah works here.")
    found.build(**{"BASE": base} if (base := os.environ.get("BASE")) else {})
    return found


@pytest.fixture
def database(tmp_path):
    """A new server that has been through the compose file's first start, as `postgres` would."""
    first_start = resolved(tmp_path)["configs"]["first-start"]["content"]
    with servers.postgres() as server:
        psql = [server.bin / "psql", "--set=ON_ERROR_STOP=1"]
        own = server.url.removesuffix("pin") + "postgres"
        make_way = "DROP DATABASE pin; CREATE ROLE postgres SUPERUSER LOGIN PASSWORD 'first';"
        programs.run(*psql, own, input=make_way)
        first = f"postgres://postgres:first@127.0.0.1:{server.port}/postgres"
        renaming = "ALTER ROLE pin RENAME TO founder;\n"
        programs.run(
            *psql, first, input=renaming + first_start, env={"POSTGRES_PASSWORD": PASSWORD}
        )
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(first)
        yield f"postgres://pin@127.0.0.1:{server.port}/pin"


def test_by_default_it_uses_its_own_servers_limits_every_log_and_builds_each_time(tmp_path):
    services = resolved(tmp_path)["services"]

    assert all(service["logging"]["options"]["max-size"] for service in services.values())
    assert {services[name]["pull_policy"] for name in OURS} == {"build"}
    assert services["web"]["environment"]["DATABASE_URL"] == "postgres://pin@postgres/pin"
    assert services["web"]["environment"]["KAFKA_BOOTSTRAP_SERVERS"] == "kafka:9092"
    assert services["web"]["environment"]["PGPASSWORD"] == PASSWORD
    without = resolved(tmp_path, KAFKA_BOOTSTRAP_SERVERS="")["services"]["publisher"]
    assert without["environment"]["KAFKA_BOOTSTRAP_SERVERS"] == ""


def test_the_readme_works_against_the_images_own_processes(
    engine, database, broker, processes, tmp_path
):
    assert programs.free_port(8000) == 8000, "The image serves on port 8000, which is in use."
    services = resolved(
        tmp_path,
        DATABASE_URL=database,
        KAFKA_BOOTSTRAP_SERVERS=broker.address,
        PIN_CONSUMERS="crm,rewards,notifications,messenger,webhooks",
        PIN_DEMO_PASSWORD=(password := secrets.token_hex(8)),
    )["services"]
    image, running, probes = engine.config(), [], []

    def succeeds(command):
        return subprocess.run(command, capture_output=True).returncode == 0

    def ask(sql):
        with psycopg.connect(database, password=PASSWORD) as connection:
            return connection.execute(sql).fetchone()[0]

    with ExitStack() as stack:
        for name in OURS:
            service = services[name]
            start, beside = stack.enter_context(engine.container(service["environment"]))
            command = [*start, *image["Entrypoint"], *(service["command"] or image["Cmd"])]
            if service["restart"] == "no":
                programs.run(*command)
                continue
            running.append(process := processes.start(program=command))
            stack.callback(programs.stop, process)
            _kind, *probe = service.get("healthcheck", {}).get("test", image["Healthcheck"]["Test"])
            probes.append([*beside, *probe])
        for probe in probes:
            until(lambda probe=probe: succeeds(probe), pause=1)
        programs.run(*beside, *image["Entrypoint"], "seed_demo")

        *_, joined, left = run_examples("README.md", 8000, password)

        assert joined["membership"]["status"] == "Active"
        assert left["status"] == "Left"
        confirmed = f"""SELECT bool_and(confirmed_at IS NOT NULL) FROM exit_confirmations
            WHERE membership_id = '{left["id"]}'"""
        until(lambda: ask(confirmed))
        assert ask("SELECT count(*) FROM outbox_cursors") == 0  # The events went through Kafka.
        assert ask("SELECT current_setting('is_superuser')") == "off"
        assert programs.run(*beside, "id", "-u").strip() == "10001"
        page = "import urllib.request as r; r.urlopen('http://localhost:8000/admin/login/')"
        assert succeeds([*beside, "python", "-c", page])
        assert [process.poll() for process in running] == [None] * 4
