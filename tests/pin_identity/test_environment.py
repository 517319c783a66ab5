"""A number or a switch is read as it was meant, or refused by name."""

import pytest
from django.core.exceptions import ImproperlyConfigured

from pin_identity.config.environment import Env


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
