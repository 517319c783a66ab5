"""The team, a person's page, the managers and the offices."""
