"""Finding the URL to return to, which must be one of our own pages that a GET can show."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.http import HttpRequest
from django.urls import Resolver404, resolve
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST


def post_only(view: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a view as a POST-only button with no page, so that its URL is never one to return to."""
    view.has_no_page = True  # type: ignore[attr-defined]
    return require_POST(view)


def if_page(address: str) -> str | None:
    if not (address.startswith("/") and url_has_allowed_host_and_scheme(address, None)):
        return None
    try:
        return None if hasattr(resolve(urlsplit(address).path).func, "has_no_page") else address
    except Resolver404:
        return None


def this_page(request: HttpRequest) -> str:
    """Return the request's own URL, or for a `post_only` view that of the referring page."""
    home = "/admin/" if request.path.startswith("/admin/") else "/me/"
    return if_page(request.get_full_path()) or referring_page(request) or home


def referring_page(request: HttpRequest) -> str | None:
    address = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(address, {request.get_host()}):
        return None
    return if_page(urlsplit(address)._replace(scheme="", netloc="").geturl())


def way_back(request: HttpRequest) -> str | None:
    """Return the page in the `back` parameter, with its filters, or None if it names no page."""
    return if_page(request.GET.get("back", ""))
