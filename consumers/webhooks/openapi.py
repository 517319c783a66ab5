"""The OpenAPI schema of each topic's webhook, as callbacks of the operations that add one."""

from typing import Any

from memberships.api.event_schemas import Schema, reference
from outbox.contract import contracts

_HEADERS = [
    {"name": name, "in": "header", "required": True, "schema": {"type": "string"}}
    for name in ("webhook-id", "webhook-timestamp", "webhook-signature")
]


def add_webhooks(result: Schema, **kwargs: Any) -> Schema:
    callbacks = {}
    for topic, contract in contracts().items():
        name = f"{contract.__name__}Webhook"
        properties = {
            "type": {"type": "string", "enum": [topic]},
            "timestamp": {"type": "string", "format": "date-time"},
            "backfill": {"type": "boolean", "description": "An old fact. Notify nobody."},
            "data": reference(contract.__name__),
        }
        body = {"type": "object", "properties": properties, "required": list(properties)}
        result["components"]["schemas"][name] = body
        call = {
            "description": "Signed as Standard Webhooks says.",
            "parameters": _HEADERS,
            "requestBody": {"content": {"application/json": {"schema": reference(name)}}},
            "responses": {
                "2XX": {"description": "Taken. After any other answer it is sent again."}
            },
        }
        callbacks[topic] = {"{$request.body#/url}": {"post": call}}
    for path, route in result["paths"].items():
        if path.endswith("/webhooks"):
            route["post"]["callbacks"] = callbacks
    return result
