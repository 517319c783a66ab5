"""Signals through which other apps add to back-office pages.

An app connects its receivers in its `backoffice` module.
"""

from django.dispatch import Signal

home_attention = Signal()
"""Sent with `(request, rights, query)`. Receivers return `Link`s for Home's "Needs attention".

`rights` is narrowed to the office that Home is filtered by, and `query` holds the parameters that
filter a list by that office.
"""

agent_panels = Signal()
"""Sent with `(request, agent)`. Receivers return `Panel`s for the Money tab of an agent's page."""

card_panels = Signal()
"""Sent with `(request, cards, is_exit=False)`. Receivers return `Panel`s about one person.

The panels go on that person's page, or on the page of their exit. `cards` are theirs, latest first.
"""

live_deal_counts = Signal()
"""Sent with `(company_id, user_ids)`. Receivers return (user id, number of live deals) pairs."""


live_work_counts = Signal()
"""Like `live_deal_counts`, but counts live leads, deals and fixations together."""

work_lists = Signal()
"""Sent with `(company_id, user_id)`. Receivers return `Link`s to all that person's live work."""


restore_panels = Signal()
"""Sent with `(request)`. Receivers return the `Panel`s that a head checks after a restore."""

made_by_head = Signal()
"""Sent with `(company_id, user_id, since)`. Receivers name what stops with a head's role.

They return the names of the things that work only while that person is a head. `since` is when the
person became one, or None if that is not known.
"""

integrations = Signal()
"""Sent with `(company_id)`. Receivers return rows for the Integrations page.

A row has a `Link` to one way of connecting a program, what it is for, and how many the agency has.
"""
