"""Where another context adds to a page. It connects a receiver in its `backoffice` module."""

from django.dispatch import Signal

home_attention = Signal()
"""`(request, rights, query)`, which returns the `Link`s for Home's "Needs attention". The rights
are narrowed to the office that Home is filtered by, and `query` filters a list by that office."""

agent_panels = Signal()
"""`(request, agent)`, which returns the `Panel`s for the tab Money of an agent's page."""

card_panels = Signal()
"""`(request, cards, is_exit=False)`, which returns the `Panel`s for the page of one person, or of
their exit. The cards are theirs, latest first."""

live_deal_counts = Signal()
"""`(company_id, user_ids)`, which returns pairs of a user's id and their number of live deals."""


live_work_counts = Signal()
"""The same, for their live leads, deals and fixations together."""

work_lists = Signal()
"""`(company_id, user_id)`, which returns a `Link` to all of that person's live work."""


restore_panels = Signal()
"""`(request)`, which returns the `Panel`s that a head checks after a restore."""

made_by_head = Signal()
"""`(company_id, user_id, since)`, which returns the names of what works only while that person is
a head. They have been one since that moment, or for as long as is known if it is None."""

integrations = Signal()
"""`(company_id)`, which returns a `Link` to each way of connecting a program, with what it is for
and how many of them the agency has."""
