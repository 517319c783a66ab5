from memberships.backoffice import home, reports
from memberships.backoffice.account import guide, second_factor, sign_in
from memberships.backoffice.agency import agency_settings, audit_log, keys, restore
from memberships.backoffice.base import exporting, shown_once
from memberships.backoffice.base.places import under
from memberships.backoffice.base.site import AGENCY, PUBLIC, SIGNED_IN, site
from memberships.backoffice.exits import (
    card_exit,
    exit_list,
    exit_story,
    several,
    successors,
    termination,
)
from memberships.backoffice.importing import leavers, steps
from memberships.backoffice.joining import (
    card_invitations,
    invitations,
    join_links,
    join_requests,
    reinstatement,
)
from memberships.backoffice.operator import agencies, users
from memberships.backoffice.people import (
    agent,
    cards,
    employee,
    items,
    managers,
    offices,
    pauses,
    roster,
    search,
    usual_things,
)

_CARD = f"{AGENCY}/cards/<uuid:card_id>"
_IMPORT = f"{AGENCY}/imports/<uuid:job_id>"
_LINK = f"{AGENCY}/join-links/<uuid:link_id>"
_REQUEST = f"{AGENCY}/requests/<uuid:request_id>"
_OFFICE = f"{AGENCY}/offices/<uuid:office_id>"
_PERIOD = f"{AGENCY}/memberships/<uuid:membership_id>"
_PERSON = f"{AGENCY}/agents/<uuid:user_id>"

urlpatterns = [
    site.route("", home.open_last_agency, "index", needs=SIGNED_IN),
    site.route("login/", sign_in.SignIn, "login"),
    site.route("forgot-password/", sign_in.ForgotPassword, "forgot_password"),
    site.route("set-password/<uidb64>/<token>/", sign_in.SetPassword, "set_password"),
    site.route("logout/", sign_in.sign_out, "logout", needs=PUBLIC),
    site.route("language/", sign_in.choose_language, "language", needs=PUBLIC),
    site.route("secrets/saved/", shown_once.saved, "secret_saved", needs=SIGNED_IN),
    *under("guide", site.route("guide/", guide.Guide, "guide")),
    *under(
        "account",
        site.route("account/", sign_in.Account, "account"),
        site.route("password_change/", sign_in.ChangePassword, "password_change"),
        site.route("account/second-factor/", second_factor.SecondFactor, "second_factor"),
        site.route("account/recovery-codes/", second_factor.NewRecoveryCodes, "recovery_codes"),
        site.route(
            "account/sign-out-everywhere/", sign_in.SignOutEverywhere, "sign_out_everywhere"
        ),
    ),
    *under(
        "home",
        site.route(f"{AGENCY}/", home.Home, "home"),
        site.route(f"{AGENCY}/restore/", restore.ConfirmRestore, "confirm_restore"),
    ),
    *under(
        "team",
        site.route(f"{AGENCY}/team/", roster.Roster, "team"),
        site.route(f"{AGENCY}/search/", search.Search, "search"),
        site.route(f"{AGENCY}/cards/new/", cards.AddCard, "add_card"),
        site.route(f"{AGENCY}/cards/invite/", card_invitations.InviteCards, "invite_cards"),
        site.route(
            f"{AGENCY}/cards/invite-all/", card_invitations.InviteEveryone, "invite_everyone"
        ),
        site.route(f"{AGENCY}/agents/<uuid:user_id>/", agent.AgentPage, "agent"),
        site.route(f"{AGENCY}/people/<uuid:card_id>/", employee.EmployeePage, "employee"),
        site.route(f"{_CARD}/", cards.EditCard, "card"),
        site.route(f"{_CARD}/delete/", cards.DeleteCard, "delete_card"),
        site.route(f"{_CARD}/items/", items.EditItems, "card_items"),
        site.route(f"{_PERIOD}/items/", items.EditAgentsItems, "items"),
        site.route(f"{_CARD}/items/mark/", items.MarkItem, "mark_item"),
        site.route(f"{_CARD}/match/", employee.MatchCard, "match_card"),
        site.route(f"{_CARD}/take-back/", employee.TakeBack, "take_back"),
        site.route(f"{_PERSON}/pause/", pauses.PauseAccess, "pause"),
        site.route(f"{_PERSON}/cut-off/", pauses.CutOff, "cut_off"),
        site.route(f"{_PERSON}/pause/change/", pauses.ChangePause, "change_pause"),
        site.route(f"{_PERSON}/resume/", pauses.ResumeAccess, "resume"),
        site.route(f"{_PERSON}/reinstate/", reinstatement.Reinstate, "reinstate"),
        site.route(f"{_CARD}/reinstate/", card_exit.ReopenCard, "reopen_card"),
        site.route(f"{AGENCY}/transfer/", offices.Transfer, "transfer"),
        site.route(f"{AGENCY}/colleagues/", search.Colleagues, "colleagues"),
    ),
    *under(
        "invitations",
        site.route(f"{AGENCY}/invitations/", invitations.Invitations, "invitations"),
        site.route(f"{AGENCY}/invite/", invitations.Invite, "invite"),
        site.route(
            f"{AGENCY}/invitations/<uuid:invitation_id>/resend/",
            invitations.Resend,
            "resend_invitation",
        ),
        site.route(f"{AGENCY}/invitations/resend/", invitations.ResendMany, "resend_many"),
        site.route(
            f"{AGENCY}/invitations/<uuid:invitation_id>/revoke/",
            invitations.Revoke,
            "revoke_invitation",
        ),
    ),
    *under("leavers", site.route(f"{AGENCY}/left/", roster.Leavers, "leavers")),
    *under(
        "exits",
        site.route(f"{AGENCY}/exits/", exit_list.Exits, "exits"),
        site.route(f"{AGENCY}/exits/list/", exit_list.ExitList, "exit_list"),
        site.route(f"{_PERIOD}/exit/", exit_story.ExitStory, "exit"),
        site.route(f"{_CARD}/exit/", card_exit.CardExitStory, "card_exit"),
        site.route(
            f"{AGENCY}/exits/lines/<int:line_id>/dismiss/", exit_story.DismissLine, "dismiss_line"
        ),
        site.route(f"{_PERIOD}/terminate/", termination.Terminate, "terminate"),
        site.route(f"{_PERIOD}/move-termination/", termination.MoveTermination, "move_termination"),
        site.route(
            f"{_PERIOD}/cancel-termination/", termination.CancelTermination, "cancel_termination"
        ),
        site.route(f"{_PERIOD}/successors/", successors.NameSuccessors, "successors"),
        site.route(f"{_CARD}/terminate/", card_exit.EndCard, "end_card"),
        site.route(f"{_CARD}/confirm-exit/", employee.ConfirmExit, "confirm_exit"),
        site.route(f"{AGENCY}/terminate/", several.TerminateMany, "terminate_many"),
        site.route(f"{AGENCY}/terminations/<uuid:batch_id>/", several.Terminations, "terminations"),
    ),
    *under(
        "join_requests",
        site.route(f"{AGENCY}/requests/", join_requests.JoinRequests, "join_requests"),
        site.route(f"{_REQUEST}/approve/", join_requests.Approve, "approve_request"),
        site.route(f"{_REQUEST}/decline/", join_requests.Decline, "decline_request"),
    ),
    *under("waiting", site.route(f"{AGENCY}/waiting/", usual_things.Waiting, "waiting")),
    *under(
        "invite_list",
        site.route(f"{AGENCY}/invite-list/", steps.Upload, "invite_list"),
        site.route("invitation-template/", steps.Template, "invitation_template"),
        site.route(f"{_IMPORT}/", steps.Result, "import_result"),
        site.route(f"{_IMPORT}/reading/", steps.Reading, "import_reading"),
        site.route(f"{_IMPORT}/columns/", steps.Columns, "import_columns"),
        site.route(f"{_IMPORT}/preview/", steps.Preview, "import_preview"),
        site.route(f"{_IMPORT}/terminate/", leavers.TerminateListed, "import_terminate"),
        site.route(f"{_IMPORT}/discard/", steps.Discard, "import_discard"),
        site.route(f"{_IMPORT}/cancel/", steps.Cancel, "import_cancel"),
    ),
    *under(
        "join_links",
        site.route(f"{AGENCY}/join-links/", join_links.JoinLinks, "join_links"),
        site.route(f"{AGENCY}/join-links/new/", join_links.NewJoinLink, "new_join_link"),
        site.route(f"{_LINK}/", join_links.Poster, "join_link"),
        site.route(f"{_LINK}/revoke/", join_links.RevokeJoinLink, "revoke_join_link"),
    ),
    *under(
        "reports",
        site.route(f"{AGENCY}/reports/", reports.Reports, "reports"),
        site.route(f"{AGENCY}/exports/<uuid:export_id>/", exporting.AgencyExport, "export"),
    ),
    *under("audit_log", site.route(f"{AGENCY}/audit-log/", audit_log.AuditLog, "audit_log")),
    *under(
        "settings",
        site.route(f"{AGENCY}/settings/", agency_settings.Settings, "settings"),
        site.route(f"{AGENCY}/things/spread/", usual_things.Spread, "spread_things"),
        site.route(f"{AGENCY}/things/to-system/", usual_things.MakeSystem, "things_to_system"),
    ),
    *under(
        "offices",
        site.route(f"{AGENCY}/offices/", offices.Offices, "offices"),
        site.route(f"{AGENCY}/offices/new/", offices.AddOffice, "add_office"),
        site.route(f"{_OFFICE}/rename/", offices.RenameOffice, "rename_office"),
        site.route(f"{_OFFICE}/close/", offices.CloseOffice, "close_office"),
        site.route(f"{_OFFICE}/merge/", offices.MergeOffice, "merge_office"),
    ),
    *under(
        "managers",
        site.route(f"{AGENCY}/managers/", managers.Managers, "managers"),
        site.route(f"{AGENCY}/managers/appoint/", managers.Appoint, "appoint"),
        site.route(
            f"{AGENCY}/managers/<uuid:user_id>/password-link/",
            managers.PasswordLink,
            "password_link",
        ),
        site.route(
            f"{AGENCY}/managers/<uuid:user_id>/remove/", managers.RemoveManager, "remove_manager"
        ),
    ),
    *under(
        "integrations",
        site.route(f"{AGENCY}/integrations/", keys.Integrations, "integrations"),
        site.route(f"{AGENCY}/keys/", keys.Keys, "keys"),
        site.route(f"{AGENCY}/keys/new/", keys.NewKey, "new_key"),
        site.route(f"{AGENCY}/keys/<uuid:key_id>/revoke/", keys.RevokeKey, "revoke_key"),
    ),
    *under(
        "memberships_company_changelist",
        site.route("memberships/company/", agencies.Agencies, "memberships_company_changelist"),
        site.route("agencies/create/", agencies.CreateAgency, "create_agency"),
        site.route(f"{AGENCY}/suspend/", agencies.Suspend, "suspend"),
        site.route(f"{AGENCY}/reactivate/", agencies.Reactivate, "reactivate"),
        site.route(f"{AGENCY}/close/", agencies.Close, "close_agency"),
        site.route(f"{AGENCY}/reopen/", agencies.Reopen, "reopen_agency"),
    ),
    *under(
        "memberships_user_changelist",
        site.route("memberships/user/", users.Users, "memberships_user_changelist"),
        site.route("users/<uuid:user_id>/", users.UserPage, "user"),
        site.route("users/<uuid:user_id>/phone/", users.ChangePhone, "change_phone"),
        site.route("users/<uuid:user_id>/block/", users.Block, "block"),
        site.route("users/<uuid:user_id>/unblock/", users.Unblock, "unblock"),
        site.route("users/<uuid:user_id>/lift-lockout/", users.LiftLockout, "lift_lockout"),
        site.route("users/<uuid:user_id>/reset-factor/", users.ResetFactor, "reset_factor"),
        site.route("users/<uuid:user_id>/erase/", users.Erase, "erase"),
    ),
    *under(
        "platform_log",
        site.route("audit-log/", audit_log.PlatformLog, "platform_log"),
        site.route("exports/<uuid:export_id>/", exporting.PlatformExport, "platform_export"),
    ),
]
