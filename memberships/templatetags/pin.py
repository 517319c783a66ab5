import secrets
from collections.abc import Iterable
from typing import Any

from django import template
from django.utils.html import format_html

from memberships.backoffice import components
from memberships.pages import once

register = template.Library()


@register.filter
def beside(first: Iterable[Any], second: Iterable[Any]) -> Iterable[tuple[Any, Any]]:
    return zip(first, second, strict=True)


register.filter("cell", components.cell)
register.filter("returning_to", components.returning_to)


@register.simple_tag(takes_context=True)
def form_tokens(context: template.Context) -> str:
    """What every form that acts must carry, in place of `csrf_token`."""
    hidden = '<input type="hidden" name="{}" value="{}" autocomplete="off">'
    return format_html(
        hidden * 2,
        "csrfmiddlewaretoken",
        context["csrf_token"],
        once.FIELD,
        secrets.token_urlsafe(16),
    )
