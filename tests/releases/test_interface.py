"""A program written against a release keeps working."""

import copy
import re

import pytest

from tests.releases import files, interface

each_release = pytest.mark.parametrize("release", files.RELEASES, ids=lambda folder: folder.name)

ON_PURPOSE = "|".join(
    [
        "/openapi/components/schemas/FeedEvent/(anyOf|properties|required|type) is gone",
        "/openapi/paths//api/v1/(users|companies)/get/parameters has lost .*'name': 'externalId'",
    ]
)
"""The changelog has an upgrade step for each. Neither changes what goes over the wire."""


@each_release
def test_what_the_manual_showed_has_only_grown(release):
    released = files.read_json(release / "interface.json.gz")
    found = interface.breaks(released, interface.read())
    assert [each for each in found if not re.match(ON_PURPOSE, each)] == []


SCHEMAS = ["openapi", "components", "schemas"]
LEAVING = ["modules", "memberships.operations.leave"]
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
        (["modules"], lambda modules: modules.pop("memberships.queries")),
        (LEAVING, lambda steps: steps.pop("leave_agency")),
        ([*LEAVING, "leave_agency", "arguments"], lambda names: names.remove("handover")),
        ([*LEAVING, "leave_agency", "required"], lambda names: names.append("company_id")),
    ],
)
def test_a_planted_break_of_the_interface_is_seen(place, damage):
    released = files.read_json(files.RELEASES[-1] / "interface.json.gz")
    part = broken = copy.deepcopy(released)
    for step in place:
        part = part[step]

    damage(part)

    [found] = interface.breaks(released, broken)
    assert found.startswith("/" + "/".join(place[:2]))
