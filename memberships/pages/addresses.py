"""Where to come back to: an address of ours that a GET can show."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.http import HttpRequest
from django.urls import Resolver404, resolve
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST


def post_only(view: Callable[..., Any]) -> Callable[..., Any]:
    """For a button that has no page of its own. Nothing ever leads back to its address."""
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
    """The request's own address, or for such a button that of the page which it was on."""
    home = "/admin/" if request.path.startswith("/admin/") else "/me/"
    return if_page(request.get_full_path()) or referring_page(request) or home


def referring_page(request: HttpRequest) -> str | None:
    address = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(address, {request.get_host()}):
        return None
    return if_page(urlsplit(address)._replace(scheme="", netloc="").geturl())


def way_back(request: HttpRequest) -> str | None:
    """The page that linked here, with its filters, if the address names one."""
    return if_page(request.GET.get("back", ""))
