from django.urls import include, path, re_path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularSwaggerView

from memberships.api import problems
from memberships.backoffice.base.site import site
from pin_identity import contexts, documents, metrics
from pin_identity.middleware import failures

urlpatterns = [
    path("api/v1/", include("memberships.api.urls")),
    path("api/", include(contexts.routes("api", "consumers.crm.reported_api"))),
    path("api/schema", documents.OpenApi.as_view(), name="schema"),
    path("api/docs", SpectacularSwaggerView.as_view(url_name="schema")),
    path("api/asyncapi", documents.async_api),
    re_path("^api/", problems.no_such_route),
    path("admin/", site.urls),
    path("me/", include("pin_identity.portal")),
    path("", include("memberships.portal.short_urls")),
    path("oidc/", include("pin_identity.oidc_sign_in")),
    path(".well-known/jwks.json", documents.signing_keys, name="signing_keys"),
    path(".well-known/openid-configuration", documents.discovery),
    path("metrics", metrics.view),
    path("", RedirectView.as_view(pattern_name="admin:index")),
]

handler400 = failures.bad_request
handler404 = failures.not_found
handler500 = failures.server_error
