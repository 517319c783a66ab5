"""The documents that describe the service. The costly ones are made once in each process."""

import threading
from functools import cache
from typing import Any
from urllib.parse import urljoin

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse
from django.utils import translation
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularAPIView
from rest_framework.renderers import BaseRenderer

from memberships.auth import signing
from outbox import asyncapi
from pin_identity.middleware.anonymous_limits import unlimited
from pin_identity.middleware.proxies import is_internal

_making = threading.Lock()


@unlimited
@require_safe
@cache_control(public=True, max_age=signing.CACHED_SECONDS)
def signing_keys(request: HttpRequest) -> JsonResponse:
    return JsonResponse(signing.key_set())


@unlimited
@require_safe
@cache_control(public=True, max_age=signing.CACHED_SECONDS)
def discovery(request: HttpRequest) -> JsonResponse:
    """Serve just enough OIDC metadata for a library to verify our tokens.

    PIN is not an OIDC provider.
    """
    here = request.build_absolute_uri("/") if is_internal(request) else settings.PIN_PUBLIC_URL
    keys = urljoin(here, reverse("signing_keys"))
    return JsonResponse({"issuer": settings.PIN_PUBLIC_URL, "jwks_uri": keys})


@extend_schema(exclude=True)
class OpenApi(SpectacularAPIView):
    def get(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        kind: Any = type(request.accepted_renderer)
        with _making:  # The library's generator is not safe to run in two threads at once.
            content = _rendered(kind)
        return HttpResponse(content, f"{kind.media_type}; charset=utf-8")


@require_safe
def async_api(request: HttpRequest) -> JsonResponse:
    return JsonResponse(_events())


@cache
def _rendered(renderer: type[BaseRenderer]) -> Any:
    with translation.override("en"):
        return renderer().render(_routes(), renderer_context={})


@cache
def _routes() -> dict[str, Any]:
    return SchemaGenerator().get_schema(public=True)


@cache
def _events() -> dict[str, Any]:
    with translation.override("en"):
        return asyncapi.document()
