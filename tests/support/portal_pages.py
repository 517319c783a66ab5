"""Every page of the agent's site."""

from collections import defaultdict

from django.urls import reverse

from pin_identity import portal
from tests.support.factories import (
    join_link,
    proof_of,
)


def every_url(agency):
    """The first call gives the agency's first agent a proof, and the agency a join link."""
    owner = agency.memberships.earliest("joined_at").agent_user
    proof = owner.proofs.first() or proof_of(owner, agency)
    ids = defaultdict(lambda: agency.id, proof_id=proof.id)
    link = agency.join_links.first() or join_link(agency)
    return {
        route.name: reverse(
            f"me:{route.name}", kwargs={n: ids[n] for n in route.pattern.converters}
        )
        for route in portal.urlpatterns
    } | {"join": "/join", "ask": f"/join/{link.token}"}
