"""The AsyncAPI 3 document, made from the same classes that encode and decode the events."""

from typing import Any

import msgspec
from django.conf import settings

from outbox.contract import CONTRACT_VERSION, contracts

_HEADERS = {
    "type": "object",
    "required": ["MessageId", "EventType", "ContractVersion", "OccurredAt"],
    "properties": {
        "MessageId": {"type": "string", "format": "uuid", "description": "Kept on every resend."},
        "EventType": {"type": "string", "description": "The topic without its version."},
        "ContractVersion": {"type": "string", "examples": [CONTRACT_VERSION]},
        "OccurredAt": {"type": "string", "format": "date-time"},
        "traceparent": {"type": "string", "description": "If the request had one."},
        "TraceId": {"type": "string", "description": "The id in the request's log lines."},
        "Installation": {"type": "string", "description": "The id of this installation."},
        "Life": {"type": "string", "description": "It changes with a recovery after a restore."},
        "Backfill": {"const": "true", "description": "Imported history. Notify nobody."},
    },
}


def document() -> dict[str, Any]:
    events = contracts()
    payloads, schemas = msgspec.json.schema_components(
        events.values(), ref_template="#/components/schemas/{name}"
    )
    channels, operations = {}, {}
    for (topic, event), payload in zip(events.items(), payloads, strict=True):
        name = event.__name__
        names = {field.name: field.encode_name for field in msgspec.structs.fields(event)}
        key, counted = names[event.key_field], names[event.aggregate_field]
        message = {
            "description": f"Within this topic, Version counts the changes of one {counted}.",
            "headers": {"$ref": "#/components/schemas/Headers"},
            "payload": payload,
            "bindings": {
                "kafka": {"key": {"type": "string", "format": "uuid", "description": key}}
            },
        }
        channels[name] = {
            "address": topic,
            "messages": {name: message},
            "bindings": {"kafka": {"partitions": settings.KAFKA_PARTITIONS}},
        }
        operations[f"send{name}"] = {"action": "send", "channel": {"$ref": f"#/channels/{name}"}}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "PIN Identity", "version": CONTRACT_VERSION},
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"schemas": {**schemas, "Headers": _HEADERS}},
    }
