"""A program written against a release keeps working."""

import copy
import shutil
from importlib import import_module

import pytest

from tests.releases import files, interface, python_names
from tests.support.processes import ROOT

each_release = pytest.mark.parametrize("release", files.RELEASES, ids=lambda folder: folder.name)


@each_release
def test_routes_events_commands_settings_metrics_and_migrations_only_grow(release):
    released = files.read_json(release / "interface.json.gz")
    assert list(interface.breaks(released, interface.read())) == []


@each_release
def test_no_python_name_or_argument_is_gone(release):
    released = files.read_json(release / "python.json.gz")
    assert list(python_names.breaks(released, python_names.load())) == []


@each_release
def test_every_released_name_can_really_be_imported(release):
    """griffe reads the source, and so believes an import that only a type checker sees."""

    def missing(path, dump):
        module = import_module(path)
        for name, member in dump["members"].items():
            if member["kind"] == "module":
                if name != "__main__":
                    yield from missing(f"{path}.{name}", member)
            elif member["kind"] != "alias" and name[0] != "_" and not hasattr(module, name):
                yield f"{path}.{name}"

    released = files.read_json(release / "python.json.gz")
    public = tuple(released["public"] or interface.PACKAGES)
    gone = [name for package in released["packages"].items() for name in missing(*package)]
    assert [name for name in gone if name.startswith(public)] == []


SCHEMAS = ["openapi", "components", "schemas"]
ROSTER = ["openapi", "paths", "/api/v1/companies/{companyId}/agents"]


@pytest.mark.parametrize(
    ("place", "damage"),
    [
        (ROSTER, lambda route: route.pop("get")),
        ([*ROSTER, "get", "parameters"], lambda given: given.pop()),
        ([*ROSTER, "get", "parameters"], lambda given: given.append({"name": "x", "required": 1})),
        ([*SCHEMAS, "Membership", "properties"], lambda fields: fields.pop("etag")),
        ([*SCHEMAS, "Membership", "properties", "etag"], lambda etag: etag.update(nullable=True)),
        ([*SCHEMAS, "LeaveRequest"], lambda body: body.update(required=["companyId"])),
        (["asyncapi", "channels"], lambda topics: topics.pop("DealClosed")),
        (["asyncapi", "components", "schemas", "UserChanged", "required"], list.pop),
        (["commands", "dev", "arguments"], lambda flags: flags.pop("--kafka")),
        (["commands", "dev", "required"], lambda flags: flags.append("--port")),
        (["settings"], lambda names: names.remove("KAFKA_SASL_PASSWORD")),
        (["metrics"], lambda metrics: metrics.pop("pin_joins_total")),
    ],
)
def test_a_planted_break_of_the_interface_is_seen(place, damage):
    released = files.read_json(files.RELEASES[0] / "interface.json.gz")
    part = broken = copy.deepcopy(released)
    for step in place:
        part = part[step]

    damage(part)

    assert len(list(interface.breaks(released, broken))) == 1


def test_a_planted_loss_of_a_name_or_an_argument_is_seen(tmp_path):
    for package in interface.PACKAGES:
        shutil.copytree(ROOT / package, tmp_path / package)
    source = tmp_path / "outbox/enqueue.py"
    source.write_text(source.read_text().replace("backfill", "old").replace("MAX_PAY", "PAY"))

    released = files.read_json(files.RELEASES[0] / "python.json.gz")

    assert set(python_names.breaks(released, python_names.load(tmp_path))) == {
        "outbox.enqueue.MAX_PAYLOAD_BYTES: Public object was removed",
        "outbox.enqueue.enqueue: Parameter was removed",
    }
