"""A number or a switch is read as it was meant, or refused by name."""

import pytest
from aiosmtpd.controller import Controller
from django.core.exceptions import ImproperlyConfigured

from memberships.ports import mail
from pin_identity.config.addresses import database_settings, mail_settings
from pin_identity.config.environment import Env
from pin_identity.local.programs import free_port
from tests.support.api import Api


def read(monkeypatch, kind, text, default):
    monkeypatch.setenv("PIN_TRIED", text)
    return getattr(Env(), kind)("PIN_TRIED", default)


@pytest.mark.parametrize(
    ("kind", "text", "default", "meant"),
    [
        ("float", "30", 7, 30),
        ("float", "0", 7, 0),
        ("float", "525600", 7, 525_600),
        ("float", "525600.0", 7, 525_600),
        ("float", " 0.5\r", 7, 0.5),
        ("float", ".5", 7, 0.5),
        ("float", "0,5", 7, 0.5),
        ("float", "", 7, 7),
        ("int", "12 ", 7, 12),
        ("int", "0", 7, 0),
        ("int", " ", 7, 7),
        ("bool", "True", False, True),
        ("bool", "1", False, True),
        ("bool", "yes\r", False, True),
        ("bool", "OFF", True, False),
        ("bool", "0", True, False),
        ("bool", "", True, True),
        ("str", "$x", "", "$x"),
    ],
)
def test_a_value_is_read_as_it_was_meant(monkeypatch, kind, text, default, meant):
    assert read(monkeypatch, kind, text, default) == meant


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("float", ["2 weeks", "500ms", "1e3", "1,000", "1.2.3", "-1", "nan", "."]),
        ("float", ["700000", "700000.5", "9999999999"]),
        ("int", ["15.5", "10k", "-1", "auto"]),
        ("bool", ["ture", "enabled", "да", "2"]),
    ],
)
def test_a_value_that_could_be_misread_is_refused_by_name(monkeypatch, kind, texts):
    for text in texts:
        with pytest.raises(ImproperlyConfigured, match="PIN_TRIED must be"):
            read(monkeypatch, kind, text, 1)


def test_a_secret_is_read_from_its_file_without_the_line_end(monkeypatch, tmp_path):
    (file := tmp_path / "secret").write_text("$ecret \n")
    monkeypatch.setenv("PIN_TRIED_FILE", str(file))
    assert read(monkeypatch, "str", "another", "") == "$ecret "
    file.unlink()
    with pytest.raises(ImproperlyConfigured, match="PIN_TRIED_FILE cannot be read"):
        read(monkeypatch, "str", "", "")


def test_a_command_takes_its_required_settings_from_files(processes, postgres, tmp_path, settings):
    given = {}
    for name, value in {"DATABASE_URL": postgres.url, "SECRET_KEY": settings.SECRET_KEY}.items():
        (tmp_path / name).write_text(f"{value}\n")
        given |= {name: None, f"{name}_FILE": str(tmp_path / name)}
    run = processes.run("service_credential", "issue", "prometheus", "--metrics", **given)
    assert (run.stderr, Api(token=run.stdout.strip()).get("/metrics").status_code) == ("", 200)


@pytest.mark.parametrize(
    ("hosts", "ports"),
    [("one,two:5433", ",5433"), ("one:5433,two", "5433,"), ("one,two", ""), ("a:1,b:2", "1,2")],
)
def test_each_database_host_has_its_own_port(hosts, ports):
    assert database_settings(f"postgres://pin:p@{hosts}/pin")["PORT"] == ports


@pytest.mark.parametrize(
    ("public", "greeting"),
    [("https://pin.example.com", "pin.example.com"), ("http://127.0.0.1:80", "[127.0.0.1]")],
)
def test_a_mail_server_is_greeted_by_the_public_host(settings, public, greeting):
    heard = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            heard.append(session.host_name)
            return "250 OK"

    (server := Controller(Handler(), hostname="127.0.0.1", port=free_port())).start()
    for name, value in mail_settings(f"smtp://127.0.0.1:{server.port}").items():
        setattr(settings, name, value)
    settings.PIN_PUBLIC_URL = public
    try:
        mail.send("anna@example.com", "Тема", "Текст")
    finally:
        server.stop()
    assert heard == [greeting]
