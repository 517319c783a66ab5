"""OpenAPI schemas of the event payloads, generated from the contracts and named after them."""

from typing import Any

import msgspec
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from outbox.contract import Event, contracts

Schema = dict[str, Any]
_NULL = {"type": "null"}


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def payload_field(contract: type[Event]) -> serializers.DictField:
    @extend_schema_field(
        {"type": "object", "additionalProperties": {}, "allOf": [reference(contract.__name__)]}
    )
    class Payload(serializers.DictField):
        pass

    return Payload()


def type_feed(result: Schema, **kwargs: Any) -> Schema:
    """Turn the `FeedEvent` schema into a union with one member for each topic.

    The last member, `OtherEvent`, covers topics that are added later. The discriminator lets a
    TypeScript client narrow an event by its topic.
    """
    schemas, kinds = result["components"]["schemas"], {}

    def add_kind(name: str, **properties: Schema) -> None:
        schemas[name] = untyped | {"properties": untyped["properties"] | properties}

    untyped = schemas["FeedEvent"]
    for topic, contract in contracts().items():
        kinds[topic] = reference(name := f"{contract.__name__}Event")
        add_kind(
            name, topic={"type": "string", "enum": [topic]}, payload=reference(contract.__name__)
        )
    add_kind("OtherEvent", topic={"type": "string", "not": {"enum": list(kinds)}})
    by_topic = {topic: kind["$ref"] for topic, kind in kinds.items()}
    schemas["FeedEvent"] = {
        "oneOf": [*kinds.values(), reference("OtherEvent")],
        "discriminator": {"propertyName": "topic", "mapping": by_topic},
    }
    schemas |= _payloads()
    return result


def _payloads() -> Schema:
    """Return the schemas of the event payloads, by name.

    Nested types get the prefix `Event`, since the API has a `HeldRole` of its own.
    """
    _roots, found = msgspec.json.schema_components(
        contracts().values(), ref_template=reference("{name}")["$ref"]
    )
    own = {contract.__name__ for contract in contracts().values()}
    names = {name: name if name in own else f"Event{name}" for name in found}

    def converted(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(converted, node))
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            node = node | reference(names[node["$ref"].rpartition("/")[2]])
        return _in_openapi_3_0({key: converted(value) for key, value in node.items()})

    return {names[name]: converted(each) | {"title": names[name]} for name, each in found.items()}


def _in_openapi_3_0(schema: Schema) -> Schema:
    """Convert one node of msgspec's JSON Schema 2020 to OpenAPI 3.0.

    OpenAPI 3.0 has no null type, and allows no keys beside `$ref`.
    """
    if _NULL in schema.get("anyOf", ()):
        [kind] = [each for each in schema.pop("anyOf") if each != _NULL]
        schema = kind | schema | {"nullable": True}
        if "enum" in schema:
            schema["enum"] = [*schema["enum"], None]
    if "$ref" in schema and len(schema) > 1:
        schema["allOf"] = [{"$ref": schema.pop("$ref")}]
    return schema
