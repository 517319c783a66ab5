from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from django.middleware import security

from memberships.api.access import CHECK_PATH, CHECKING_PATHS, FORWARD_PATH
from pin_identity.middleware.probes import View

_FOR_SERVICES = ("/api/", "/.well-known/", "/oidc/backchannel-logout")


def subrequests(get_response: View) -> View:
    """Normalise requests for the access check and the metrics, so that Django accepts them.

    A proxy calls the access check under its upstream's name, and Prometheus calls by IP address.
    Neither response holds a link, so the host does not matter. A proxy may also pass on its
    client's method, query and charset, and it takes a 400 or a 405 for a failure.
    """
    own = next(iter(settings.ALLOWED_HOSTS), "*").lstrip(".").replace("*", "localhost")

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path in (*CHECKING_PATHS, "/metrics"):
            request.META["HTTP_HOST"] = own
        if request.path == FORWARD_PATH:
            request.META["QUERY_STRING"] = ""
        if request.path in CHECKING_PATHS and not _is_own_preflight(request):
            request.method, request.encoding = "GET", settings.DEFAULT_CHARSET
        return get_response(request)

    return middleware


def _is_own_preflight(request: HttpRequest) -> bool:
    """Return whether this is the CORS preflight of an allowed page's own call to the check."""
    return (
        (request.method, request.path) == ("OPTIONS", CHECK_PATH)
        and request.headers.get("Origin") in settings.CORS_ALLOWED_ORIGINS
        and "authorization" in request.headers.get("Access-Control-Request-Headers", "").lower()
        and "Access-Control-Request-Method" in request.headers
    )


class SecurityMiddleware(security.SecurityMiddleware):
    """Django's middleware, but internal services may call the API and key set with no TLS."""

    def process_request(self, request: HttpRequest) -> Any:
        if request.path.startswith(_FOR_SERVICES) and is_internal(request):
            return None
        return super().process_request(request)


def is_internal(request: HttpRequest) -> bool:
    hosts = settings.PIN_INTERNAL_HOSTS
    return bool(hosts) and split_domain_port(request.get_host())[0] in hosts
