"""A worked example of a service that keeps rights from events. PIN grants nothing from this copy.

The integrity check compares it with identity's tables, which shows that the events tell the truth.
"""
