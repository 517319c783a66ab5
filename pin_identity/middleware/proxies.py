from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from django.middleware import security

from memberships.api.access import CHECK_PATH
from pin_identity.middleware.probes import View


def subrequests(get_response: View) -> View:
    """A proxy asks `/access/check` under its upstream's name, and takes a 400 for a failure.

    The answer holds no link, so the name does not matter. The proxy also passes on the charset of
    the body that it was sent, with which Django would decode the check's own query.
    """
    own = next(iter(settings.ALLOWED_HOSTS), "*").lstrip(".").replace("*", "localhost")

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path == CHECK_PATH:
            request.META["HTTP_HOST"] = own
            request.encoding = settings.DEFAULT_CHARSET
        return get_response(request)

    return middleware


class SecurityMiddleware(security.SecurityMiddleware):
    """A service inside the network may call the API and the key set with no TLS."""

    def process_request(self, request: HttpRequest) -> Any:
        if request.path.startswith(("/api/", "/.well-known/")) and is_internal(request):
            return None
        return super().process_request(request)


def is_internal(request: HttpRequest) -> bool:
    hosts = settings.PIN_INTERNAL_HOSTS
    return bool(hosts) and split_domain_port(request.get_host())[0] in hosts
