import secrets
from collections.abc import Iterable
from typing import Any

from django import template
from django.conf import settings
from django.templatetags.static import static
from django.utils.html import format_html

from memberships.backoffice.base import components
from memberships.lib import zones
from memberships.lib.formats import NOTHING, Amount
from memberships.pages import addresses, once, qr

register = template.Library()


@register.filter
def beside(first: Iterable[Any], second: Iterable[Any]) -> Iterable[tuple[Any, Any]]:
    return zip(first, second, strict=True)


register.filter("cell", components.cell)
register.filter("returning_to", components.returning_to)
register.filter("in_same_tab", components.in_same_tab)
register.filter("qr_code", qr.qr_code)
register.filter("this_page", addresses.this_page)


@register.filter
def alignment(value: object) -> str:
    """Return the CSS class of a table cell that holds this value."""
    if isinstance(value, Amount):
        return "pin-amount"
    return "pin-nothing" if value == NOTHING else ""


@register.filter
def rare(buttons: Iterable[components.Link]) -> list[components.Link]:
    return [button for button in buttons if button.is_rare]


@register.simple_tag
def site_name() -> str:
    return settings.PIN_SITE_NAME


@register.simple_tag
def logo_url() -> str:
    return settings.PIN_LOGO_URL or static("pin/icon.svg")


@register.simple_tag
def time_zone() -> str:
    return zones.current()


@register.simple_tag(takes_context=True)
def form_tokens(context: template.Context) -> str:
    """Render the CSRF token and the act-once token.

    Every form that acts must use this in place of `csrf_token`.
    """
    hidden = '<input type="hidden" name="{}" value="{}" autocomplete="off">'
    return format_html(
        hidden * 2,
        "csrfmiddlewaretoken",
        context["csrf_token"],
        once.FIELD,
        secrets.token_urlsafe(16),
    )


@register.filter
def whole(text: str) -> str:
    """Keep the text from breaking across lines."""
    return components.whole(text)
