"""The events' payloads in OpenAPI, under their contracts' names, made from the same classes."""

from typing import Any

import msgspec
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from outbox.contract import Event, contracts

Schema = dict[str, Any]


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def payload_field(contract: type[Event]) -> serializers.DictField:
    @extend_schema_field(reference(contract.__name__))
    class Payload(serializers.DictField):
        pass

    return Payload()


def type_feed(result: Schema, **kwargs: Any) -> Schema:
    """A feed's event is one of a kind for each topic. The last kind is for a topic added later."""
    schemas = result["components"]["schemas"]
    untyped, kinds = schemas["FeedEvent"], []
    for topic, contract in contracts().items():
        typed = {
            "topic": {"type": "string", "const": topic},
            "payload": reference(contract.__name__),
        }
        kinds.append(name := f"{contract.__name__}Event")
        schemas[name] = untyped | {"properties": untyped["properties"] | typed}
    schemas["OtherEvent"] = untyped
    schemas["FeedEvent"] = {"anyOf": [*map(reference, kinds), reference("OtherEvent")]}
    schemas |= _payloads()
    return result


def _payloads() -> Schema:
    """A payload's parts get a prefix, since the API has a `HeldRole` of its own."""
    _roots, found = msgspec.json.schema_components(
        contracts().values(), ref_template=reference("{name}")["$ref"]
    )
    own = {contract.__name__ for contract in contracts().values()}
    names = {name: name if name in own else f"Event{name}" for name in found}

    def renamed(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(renamed, node))
        if isinstance(node, dict) and "$ref" in node:
            return node | reference(names[node["$ref"].rpartition("/")[2]])
        return {k: renamed(v) for k, v in node.items()} if isinstance(node, dict) else node

    return {names[name]: renamed(schema) | {"title": names[name]} for name, schema in found.items()}
