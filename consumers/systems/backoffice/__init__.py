from consumers.systems.backoffice import (
    accounts,
    connections,
    handovers,
    lists,
    overview,
    panels,
    systems,
)
from memberships.backoffice.base.places import under
from memberships.backoffice.base.site import AGENCY, site

__all__ = ["panels", "urlpatterns"]  # Importing `panels` connects its signal receivers.

_SYSTEM, _ACCOUNTS = f"{AGENCY}/systems/<uuid:system_id>", f"{AGENCY}/accounts"
_HANDOVER = f"{AGENCY}/handovers/<uuid:handover_id>"

urlpatterns = under(
    "access",
    site.route(f"{AGENCY}/access/", overview.Access, "access"),
    site.route(f"{AGENCY}/systems/new/", systems.AddSystem, "add_system"),
    site.route(f"{_SYSTEM}/", systems.ChangeSystem, "change_system"),
    site.route(f"{_SYSTEM}/delete/", systems.DeleteSystem, "delete_system"),
    site.route(f"{_SYSTEM}/list/", lists.BringList, "bring_users"),
    site.route(f"{_SYSTEM}/list/columns/", lists.CheckList, "check_users"),
    site.route(f"{_SYSTEM}/not-needed/", accounts.Waived, "accounts_waived"),
    site.route(f"{AGENCY}/systems/connect/", connections.Connect, "connect"),
    site.route(f"{_SYSTEM}/connect/", connections.Connect, "reconnect"),
    site.route(f"{_SYSTEM}/connection/", connections.ConnectionPage, "connection"),
    site.route(f"{_SYSTEM}/closes/", connections.StartClosing, "start_closing"),
    site.route(f"{_SYSTEM}/watches/", connections.StopClosing, "stop_closing"),
    site.route(f"{_SYSTEM}/release/", connections.Release, "release_closings"),
    site.route(f"{_SYSTEM}/check/", connections.ReadAgain, "read_again"),
    site.route(f"{_SYSTEM}/whole/", connections.Trust, "trust_list"),
    site.route(f"{_SYSTEM}/disconnect/", connections.Disconnect, "disconnect"),
    site.route(f"{_HANDOVER}/", handovers.HandoverPage, "client_handover"),
    site.route(f"{_HANDOVER}/stop/", handovers.Stop, "stop_handover"),
    site.route(f"{_HANDOVER}/resume/", handovers.Resume, "resume_handover"),
    site.route(f"{_HANDOVER}/end/", handovers.LeaveTheRest, "end_handover"),
    site.route(f"{_ACCOUNTS}/", accounts.Accounts, "accounts"),
    site.route(f"{_ACCOUNTS}/closed/", accounts.Closed, "accounts_closed"),
    site.route(f"{_ACCOUNTS}/ask/", accounts.Asked, "accounts_asked"),
    site.route(f"{_ACCOUNTS}/active/", accounts.Reopened, "accounts_reopened"),
    site.route(f"{_ACCOUNTS}/link/", accounts.Linked, "accounts_linked"),
    site.route(f"{_ACCOUNTS}/ignore/", accounts.Ignored, "accounts_ignored"),
    site.route(f"{_ACCOUNTS}/<uuid:account_id>/", accounts.AccountPage, "outside_account"),
    site.route(f"{AGENCY}/cards/<uuid:card_id>/accounts/new/", accounts.AddAccount, "add_account"),
)
