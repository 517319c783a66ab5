"""The agent's own site, `/me/`, and `/join`, which an invitation's SMS links to."""
