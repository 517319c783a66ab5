from django.http import HttpRequest, JsonResponse
from django.urls import include, path, re_path
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

from memberships.api import problems
from memberships.auth import signing
from memberships.backoffice.site import site
from outbox import asyncapi
from pin_identity import contexts, failures, metrics


@require_safe
@cache_control(public=True, max_age=300)
def signing_keys(request: HttpRequest) -> JsonResponse:
    return JsonResponse(signing.key_set())


urlpatterns = [
    path("api/v1/", include("memberships.api.urls")),
    path("api/", include(contexts.routes("api"))),
    path("api/schema", SpectacularAPIView.as_view(), name="schema"),
    path("api/docs", SpectacularSwaggerView.as_view(url_name="schema")),
    path("api/asyncapi", require_safe(lambda request: JsonResponse(asyncapi.document()))),
    re_path("^api/", problems.no_such_route),
    path("admin/", site.urls),
    path("me/", include("pin_identity.portal")),
    path("", include("memberships.portal.join")),
    path("oidc/", include("pin_identity.oidc_sign_in")),
    path(".well-known/jwks.json", signing_keys),
    path("metrics", metrics.view),
    path("", RedirectView.as_view(pattern_name="admin:index")),
]

handler400 = failures.bad_request
handler500 = failures.server_error
