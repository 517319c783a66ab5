"""What the manual shows to a program, as one document that may only grow."""

import hashlib
import inspect
import json
import os
import re
import runpy
from importlib import import_module
from unittest import mock

import environ
from django.core.management import get_commands, load_command_class
from drf_spectacular.generators import SchemaGenerator
from prometheus_client.parser import text_string_to_metric_families

from consumers import integrity
from memberships.auth.credentials import issue_credential
from memberships.models import RequestCount
from outbox import asyncapi
from tests.support.api import Api
from tests.support.processes import ROOT

PACKAGES = ("pin_identity", "consumers", "memberships", "outbox")

_PROSE = {"description", "summary", "title", "detail", "x-spec-enum-id"}
_LIMITS = {"enum", "pattern", "minimum", "maximum", "minLength", "maxLength", "maxItems"}


def read():
    found = {
        "openapi": SchemaGenerator().get_schema(public=True),
        "asyncapi": asyncapi.document(),
        "commands": _commands(),
        "settings": _settings(),
        "metrics": _metrics(),
        "migrations": _migrations(),
        "modules": _public_modules(),
    }
    return json.loads(json.dumps(found, default=str))


def breaks(old, new, path=""):
    """Where `new` offers less than `old`, asks for more, or may answer with less."""
    if isinstance(old, dict) and isinstance(new, dict):
        yield from _tightened(old, new, path)
        for name, value in old.items():
            if name in _PROSE and isinstance(value, str):
                continue
            if (path, name) == ("/openapi/info", "version"):
                continue
            if name == "required" and value is True and path.endswith("/parameters"):
                continue  # A parameter may become optional.
            if name == "required" and path.startswith("/modules"):
                continue  # So may an argument.
            if name in new:
                yield from breaks(value, new[name], f"{path}/{name}")
            else:
                yield f"{path}/{name} is gone"
    elif isinstance(old, list) and isinstance(new, list):
        for item in old:
            if all(any(breaks(item, other, path)) for other in new):
                yield f"{path} has lost or changed {item}"
    elif old != new:
        yield f"{path} was {old!r} and is {new!r}"


def _tightened(old, new, path):
    if re.search(r"Request\b|/requestBody|/parameters|^/commands|^/modules", path):
        yield from (f"{path} has gained {limit}" for limit in _LIMITS & (new.keys() - old.keys()))
        was, now = old.get("required"), new.get("required", False)
        is_less = isinstance(now, list) and set(now) < set(was or ())
        if now not in (False, was) and not is_less:
            yield f"{path} requires more"
    elif new.get("nullable") and not old.get("nullable"):
        yield f"{path} may now be null"
    if _required_parameters(new) - _required_parameters(old):
        yield f"{path} requires another parameter"


def _required_parameters(operation):
    return {each["name"] for each in operation.get("parameters", ()) if each.get("required")}


def _commands():
    found = {}
    for name, app in get_commands().items():
        if app.partition(".")[0] in PACKAGES:
            actions = load_command_class(app, name).create_parser("", name)._actions
            positions = [action for action in actions if not action.option_strings]
            arguments = {flag: action for action in actions for flag in action.option_strings}
            arguments |= {f"#{number}": action for number, action in enumerate(positions, 1)}
            found[name] = {
                "arguments": {
                    flag: {"nargs": each.nargs, "default": each.default, "of": each.choices or []}
                    for flag, each in arguments.items()
                },
                "required": [flag for flag, each in arguments.items() if each.required],
            }
    return found


def _settings():
    """The environment variables that the settings really ask for, and those read elsewhere."""
    asked = set()

    class Watched(dict):
        def __getitem__(self, name):
            asked.add(name)
            return super().__getitem__(name)

    with mock.patch.object(
        environ.Env, "ENVIRON", Watched(os.environ, KAFKA_BOOTSTRAP_SERVERS="-")
    ):
        runpy.run_path(ROOT / "pin_identity/settings.py")
    for source in (ROOT / "pin_identity").rglob("*.py"):
        asked.update(re.findall(r'os\.environ\.get\("(\w+)"', source.read_text()))
    return sorted(asked)


def _metrics():
    list(integrity.check())  # A series with labels is there only once it has something to count.
    RequestCount.objects.create(route="/x", method="GET", status=200, bucket=0, number=1, seconds=0)
    text = Api(token=issue_credential(name="release net")).get("/metrics").text
    return {
        sample.name: {"type": family.type, "labels": sorted(sample.labels)}
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def _public_modules():
    """Those that the manual lists, each with its business steps: the functions with an `actor`."""
    section = (ROOT / "docs/compatibility.md").read_text().partition("## Public modules")[2]
    names = re.findall(rf"`((?:{'|'.join(PACKAGES)})\.[\w.]+)`", section.partition("\n## ")[0])
    return {name: dict(_steps(import_module(name))) for name in names}


def _steps(module):
    for name, function in inspect.getmembers(module, inspect.isfunction):
        given = inspect.signature(function).parameters.values()
        by_name = [each for each in given if each.kind is each.KEYWORD_ONLY]
        is_own = function.__module__ == module.__name__ and not name.startswith("_")
        if is_own and "actor" in [each.name for each in by_name]:
            required = [each.name for each in by_name if each.default is each.empty]
            yield name, {"arguments": [each.name for each in by_name], "required": required}


def _migrations():
    """A released migration is never edited."""
    return {
        str(path.relative_to(ROOT)): hashlib.sha256(path.read_bytes()).hexdigest()
        for package in PACKAGES
        for path in sorted((ROOT / package).rglob("migrations/0*.py"))
    }
