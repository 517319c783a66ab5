"""The portal's pages, from identity and from each context that is on."""

from pin_identity.contexts import routes

app_name = "me"
urlpatterns = routes("portal", "memberships.portal.urls")
