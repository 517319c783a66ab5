"""The addresses that go into an SMS or a QR code. None needs a sign-in to open."""

from django.urls import path

from memberships.portal import asking, join, proof_page

urlpatterns = [
    path("join", join.Join.as_view(), name="join"),
    path("join/<slug:token>", asking.FollowLink.as_view(), name="ask_to_join"),
    path("proof/<slug:token>", proof_page.show, name="proof"),
]
