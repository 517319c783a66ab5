import re

import psycopg
import pytest
import urllib3
from django.core.management import call_command

from outbox import db
from pin_identity.config.kafka_security import security_of
from pin_identity.local.programs import free_port
from tests.support.api import Api
from tests.support.processes import ROOT, answers
from tests.support.waiting import until

PRODUCTION = {
    "DJANGO_SETTINGS_MODULE": "pin_identity.settings",
    "PIN_PUBLIC_URL": "https://identity.example.com",
    "PIN_TRUSTED_PROXIES": "1",
    "PIN_SMS_URL": "smsc://user:password@{phone}",
    "EMAIL_URL": "smtp+tls://user:password@mail.example.com:587",
}


def test_the_deploy_check_is_clean_in_production_and_warns_of_a_missing_gateway(processes):
    check = ["check", "--deploy", "--fail-level", "WARNING"]
    clean = processes.run(*check, **PRODUCTION)
    assert clean.returncode == 0, clean.stderr
    assert "pin.W001" in processes.run(*check, **PRODUCTION | {"PIN_SMS_URL": ""}).stderr


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"SECRET_KEY": "", "DATABASE_URL": ""}, "SECRET_KEY, DATABASE_URL"),
        ({"DATABASE_URL": "postgres://pin:a/b@127.0.0.1/pin"}, "Percent-encode"),
        ({"DATABASE_URL": "postgres://pin:12?b@127.0.0.1/pin"}, "Percent-encode"),
        ({"SECRET_KEY": "x"}, "at least 50"),
        ({"SECRET_KEY": "x" * 60}, "random characters"),
        ({"PIN_TRUSTED_PROXIES": "10.0.0.1"}, "how many proxies"),
        ({"PIN_SMS_URL": "log"}, "sign-in codes"),
        ({"PIN_TRUSTED_PROXIES": ""}, "PIN_TRUSTED_PROXIES"),
        (
            {
                "KAFKA_BOOTSTRAP_SERVERS": "127.0.0.1:1",
                "KAFKA_SECURITY_PROTOCOL": "PLAINTEXT",
                "KAFKA_SASL_PASSWORD": "x",
            },
            "would ignore the KAFKA_SASL_",
        ),
        (
            {"KAFKA_BOOTSTRAP_SERVERS": "127.0.0.1:1", "PIN_KAFKA_SEND_SECONDS": "10"},
            "PIN_FROZEN_WORKER_SECONDS must be more than 30,",
        ),
        (
            {"KAFKA_BOOTSTRAP_SERVERS": "127.0.0.1:1", "PIN_FROZEN_WORKER_SECONDS": "15"},
            "PIN_FROZEN_WORKER_SECONDS must be more than 15,",
        ),
        ({"PIN_FROZEN_WORKER_SECONDS": "15.5"}, "PIN_FROZEN_WORKER_SECONDS must be a whole number"),
        ({"PIN_OUTBOX_DAYS": "2 weeks"}, "PIN_OUTBOX_DAYS must be a number"),
        ({"PIN_OPERATOR_SECOND_FACTOR": "ture"}, "PIN_OPERATOR_SECOND_FACTOR must be true or"),
        ({"PIN_LOG_LEVEL": "loud"}, "PIN_LOG_LEVEL must be"),
        ({"PIN_DEFAULT_LANGUAGE": "russian"}, "PIN_DEFAULT_LANGUAGE must be"),
        ({"PIN_FROZEN_WORKER_SECONDS": "0"}, "must be above zero"),
        ({"PIN_FROZEN_WORKER_SECONDS": "2147484"}, "at most 2147483"),
        ({"PIN_KAFKA_SEND_SECONDS": "0"}, "must be above zero"),
        ({"PIN_PUBLIC_URL": "https://pin.example/staff"}, "cannot have a path"),
        ({"PIN_CONSUMERS": "rewards"}, "PIN_EXECUTOR_GUARD"),
        ({"PIN_CONSUMERS": "crm,billing"}, "billing"),
    ],
)
def test_a_missing_or_wrong_setting_is_named_in_one_line(processes, change, named):
    run = processes.run("check", "--deploy", **PRODUCTION | change)
    [line] = run.stderr.splitlines()
    assert run.returncode == 1
    assert named in line


def test_a_context_that_is_off_has_no_routes_and_no_worker(processes):
    own_crm = {"PIN_CONSUMERS": "access", "PIN_EXECUTOR_GUARD": "off"}
    schema = processes.run("spectacular", **own_crm).stdout
    assert "/access/check" in schema
    assert "/crm/" not in schema
    assert "No enabled consumer is named crm" in processes.run("consume", "crm", **own_crm).stderr


def test_lists_are_read_as_people_type_them(processes):
    typed = {
        "PIN_PUBLIC_URL": "https://PIN.example:443",
        "PIN_CORS_ORIGINS": "https://App.Example:443/, http://[::1]:80, http://localhost:3000",
        "PIN_CONSUMERS": "crm, access, ",
    }
    show = "print(*s.CSRF_TRUSTED_ORIGINS, *s.CORS_ALLOWED_ORIGINS, *s.PIN_CONSUMERS)"
    command = f"from django.conf import settings as s; {show}"

    run = processes.run("shell", "-v0", "-c", command, **PRODUCTION | typed)

    assert run.stdout.split() == [
        *("https://pin.example", "https://app.example", "http://[::1]", "http://localhost:3000"),
        *("crm", "access"),
    ], run.stderr


def test_every_setting_is_documented():
    read = set(
        re.findall(r'env\.\w+\("([A-Z_]+[A-Z])"', (ROOT / "pin_identity/settings.py").read_text())
    )
    assert read >= {"SECRET_KEY", "PIN_SMS_URL", "KAFKA_PARTITIONS"}
    assert read - set(re.findall(r"`([A-Z_]+)`", (ROOT / "docs/settings.md").read_text())) == set()


def test_the_migrations_match_the_models(capsys):
    call_command("makemigrations", check=True, dry_run=True)
    assert "No changes" in capsys.readouterr().out


def test_a_proxy_may_ask_under_any_name_and_over_plain_http(agent, pipeline, settings):
    pipeline.drain()
    settings.SECURE_SSL_REDIRECT = True
    answer = Api(agent).get("access/check?permission=catalog.view", Host="pin_identity")
    assert (answer.status_code, answer["X-User-Id"]) == (204, str(agent.id))


def test_the_deploy_check_names_a_locale_that_cannot_index_cyrillic(processes, postgres):
    db.query("CREATE DATABASE plain TEMPLATE template0 LC_CTYPE 'C' LC_COLLATE 'C'")
    plain = postgres.url.removesuffix("pin") + "plain"
    assert "pin.W004" in processes.run("check", "--deploy", **PRODUCTION, DATABASE_URL=plain).stderr
    db.query("DROP DATABASE plain WITH (FORCE)")


@pytest.mark.parametrize(
    ("given", "protocol"),
    [
        ([], "PLAINTEXT"),
        (["ssl.ca.location"], "SSL"),
        (["sasl.password"], "SASL_SSL"),
        (["ssl.ca.location", "sasl.password"], "SASL_SSL"),
    ],
)
def test_kafkas_protocol_follows_from_what_is_given(given, protocol):
    assert security_of(dict.fromkeys(given, "x"))["security.protocol"] == protocol


def test_serve_refuses_https_with_no_proxy(processes):
    run = processes.run("serve", **PRODUCTION | {"PIN_TRUSTED_PROXIES": "0"})
    assert run.returncode == 1
    assert "PIN_TRUSTED_PROXIES of 1" in run.stderr


def test_https_binds_this_host_only(processes):
    web = processes.start("serve", "--bind", at := f"127.0.0.1:{free_port()}", **PRODUCTION)
    until(lambda: answers(f"http://{at}/healthz") or web.poll() is not None)
    page = urllib3.request("GET", f"http://{at}/me/", headers={"X-Forwarded-Proto": "https"})
    assert page.headers["Strict-Transport-Security"] == "max-age=31536000"


@pytest.mark.parametrize(
    ("others", "told"),
    [(PRODUCTION, "is set"), ({"SECRET_KEY": "", "PIN_PUBLIC_URL": ""}, "`dev`")],
)
def test_a_forgotten_database_url_makes_no_private_database(processes, tmp_path, others, told):
    state = tmp_path / "state"
    run = processes.run("consume", "all", **others, DATABASE_URL="", PIN_STATE_DIR=str(state))
    assert run.returncode == 1
    assert told in run.stderr
    assert not state.exists()


def test_an_operator_needs_a_second_factor_unless_a_setting_says_otherwise(processes, operator):
    ask = (
        "from memberships.access import Caller; print(Caller(None, is_superuser=True).is_operator)"
    )
    answer = processes.run("shell", "-v", "0", "-c", ask, PIN_OPERATOR_SECOND_FACTOR=None)
    assert answer.stdout == "False\n"


def test_a_cyrillic_host_and_a_plain_one_inside_the_network(processes):
    names = {"PIN_PUBLIC_URL": "https://Кадры.пример.рф/", "PIN_INTERNAL_HOSTS": "pin"}
    web, host = processes.serve(**PRODUCTION | names), "кадры.пример.рф".encode("idna").decode()

    def get(path, **headers):
        return urllib3.request("GET", web.url + path, headers=headers, redirect=False)

    outside = {"Host": host, "X-Forwarded-Proto": "https"}
    assert get("/me/", **outside).status == 200
    for headers, keys_at in (
        (outside, f"https://{host}"),
        ({"Host": "pin:8000"}, "http://pin:8000"),
    ):
        assert get("/.well-known/openid-configuration", **headers).json() == {
            "issuer": f"https://{host}",
            "jwks_uri": f"{keys_at}/.well-known/jwks.json",
        }
    assert [
        get(path, Host="pin:8000").status for path in ("/.well-known/jwks.json", "/api/v1/me")
    ] == [200, 401]
    for path, name in (("/me/", "pin:8000"), ("/api/v1/me", f"{host}:8000")):
        assert get(path, Host=name).headers["Location"] == f"https://{host}{path}"


def test_a_role_that_owns_only_its_schema(processes, postgres):
    for statement in ("CREATE DATABASE shared", "CREATE ROLE staff LOGIN PASSWORD 'staff'"):
        db.query(statement)
    as_staff = {"DATABASE_URL": f"postgres://staff:staff@127.0.0.1:{postgres.port}/shared"}
    try:
        with psycopg.connect(postgres.url, dbname="shared", autocommit=True) as owner:
            owner.execute("DROP SCHEMA public; CREATE SCHEMA AUTHORIZATION staff")
            refusal = processes.run("migrate", **as_staff).stderr
            owner.execute(re.fullmatch(r".*owner run: (.*)\.\n", refusal)[1])
        for command in ("migrate", "seed_demo"):
            done = processes.run(command, **as_staff)
            assert done.returncode == 0, done.stderr
    finally:
        for statement in ("DROP DATABASE shared WITH (FORCE)", "DROP ROLE staff"):
            db.query(statement)


def test_a_connection_that_has_become_read_only_is_dropped(agent):
    api = Api(agent)
    db.query("SET default_transaction_read_only = on")
    assert api.patch("me", {"fullName": "Анна"}).status_code == 200

    db.query("ALTER DATABASE pin SET default_transaction_read_only = on")
    db.query("SET default_transaction_read_only = on")
    try:
        assert api.get("/readyz").json()["detail"] == "The database is read-only."
    finally:
        db.query("SET default_transaction_read_only = off")
        db.query("ALTER DATABASE pin RESET default_transaction_read_only")


def test_building_a_large_list_of_rows_does_not_walk_the_whole_heap(processes):
    script = (
        "import gc; gc.collect(); before = gc.get_stats()[2]['collections'];"
        "rows = [[n] for n in range(400_000)];"
        "print(gc.get_stats()[2]['collections'] - before)"
    )
    done = processes.run("shell", "--no-imports", "--command", script, **PRODUCTION)
    assert done.stdout.strip() == "0", done.stderr


def test_what_only_a_cycle_holds_is_freed_before_much_more_is_made(processes):
    script = (
        "import argparse, gc, weakref; gc.collect();"
        "request = argparse.Namespace(); request.itself = request;"
        "seen = weakref.ref(request); del request;"
        "rows = [[n] for n in range(10_000)];"
        "print(seen() is None)"
    )
    done = processes.run("shell", "--no-imports", "--command", script, **PRODUCTION)
    assert done.stdout.strip() == "True", done.stderr
