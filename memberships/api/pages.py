"""Cursor pagination. A cursor is the last row's sort key, so no page costs more than the first."""

from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core import signing
from django.db.models import Q, QuerySet
from django.http.request import split_domain_port
from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from memberships.api.fields import Input, Output, Text
from memberships.errors import ValidationFailed

MAX_LIMIT = 200


class Limited(Input):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=50)


class Paged(Limited):
    cursor = Text(required=False, help_text="Follow `next` rather than building this.")


@cache
def page_of(item: type[Output]) -> type[Output]:
    fields = {"next": serializers.URLField(allow_null=True), "results": item(many=True)}
    return type(f"{item.__name__}Page", (Output,), fields)


def link(request: Request, *position: object) -> str:
    cursor = signing.Signer(salt=request.path).sign_object([str(part) for part in position])
    return replace_query_param(own_address(request), "cursor", cursor)


def position(request: Request, query: dict[str, Any]) -> list[str] | None:
    if "cursor" not in query:
        return None
    try:
        return signing.Signer(salt=request.path).unsign_object(query["cursor"])
    except signing.BadSignature:
        raise ValidationFailed.on("cursor", _("This list did not give out this cursor.")) from None


def paginate(
    request: Request,
    query: dict[str, Any],
    rows: QuerySet,
    item: type[Output],
    *,
    by: str,
    prepare: Callable[[list[Any]], None] = lambda rows: None,
    context: dict[str, Any] | None = None,
) -> Response:
    """Return one page of `rows`, sorted by the field `by` and then by the primary key.

    A leading minus in `by` sorts in descending order.
    """
    field, sign = by.lstrip("-"), "-" if by.startswith("-") else ""
    if last := position(request, query):
        beyond, (value, pk) = "lt" if sign else "gt", last
        rows = rows.filter(
            Q(**{f"{field}__{beyond}": value}) | Q(**{f"pk__{beyond}": pk}),
            **{f"{field}__{beyond}e": value},
        )
    found = list(rows.order_by(by, f"{sign}pk")[: query["limit"] + 1])
    shown, following = found[: query["limit"]], None
    if len(found) > len(shown):
        following = link(request, getattr(shown[-1], field), shown[-1].pk)
    prepare(shown)
    return Response(
        {"next": following, "results": item(shown, many=True, context=context or {}).data}
    )


def own_address(request: Request) -> str:
    """Return the request's absolute URL.

    On the public host it is built from `PIN_PUBLIC_URL`, since a proxy may have dropped the port.
    """
    is_public = (
        split_domain_port(request.get_host())[0] == urlsplit(settings.PIN_PUBLIC_URL).hostname
    )
    return (
        settings.PIN_PUBLIC_URL + request.get_full_path()
        if is_public
        else request.build_absolute_uri()
    )
