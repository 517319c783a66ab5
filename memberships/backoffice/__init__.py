"""The Django admin site for agency managers and the platform operator.

It has no add, change, delete or history view. A list reads; a page calls one operation.
"""

from importlib import import_module

# In the sidebar's order.
for _name in (
    "account",
    "home",
    "roster",
    "termination",
    "invitations",
    "managers",
    "audit_log",
    "agency",
    "operator_agencies",
    "operator_users",
):
    import_module(f"{__name__}.{_name}")
