from memberships.access import VIEW_USERS
from memberships.backoffice import (
    account,
    agency,
    agent,
    audit_log,
    home,
    invitations,
    keys,
    managers,
    operator_agencies,
    operator_users,
    roster,
    second_factor,
    termination,
    working_life,
)
from memberships.backoffice.importing import steps
from memberships.backoffice.pages import moved
from memberships.backoffice.site import AGENCY, PUBLIC, SIGNED_IN, site

_IMPORT = f"{AGENCY}/imports/<uuid:job_id>"
_PERSON = f"{AGENCY}/agents/<uuid:user_id>"

urlpatterns = [
    # One's own
    site.route("login/", account.SignIn, "login"),
    site.route("forgot-password/", account.ForgotPassword, "forgot_password"),
    site.route("set-password/<uidb64>/<token>/", account.SetPassword, "set_password"),
    site.route("password_change/", account.ChangePassword, "password_change"),
    site.route("logout/", account.sign_out, "logout", needs=PUBLIC),
    site.route("language/", account.choose_language, "language", needs=PUBLIC),
    site.route("agency/", account.choose_agency, "choose_agency", needs=SIGNED_IN),
    site.route("account/", account.Account, "account"),
    site.route("account/second-factor/", second_factor.SecondFactor, "second_factor"),
    site.route("account/sign-out-everywhere/", account.SignOutEverywhere, "sign_out_everywhere"),
    site.route("invitation-template/", steps.Template, "invitation_template"),
    # An agency's
    site.route(f"{AGENCY}/", home.Home, "home"),
    site.route(f"{AGENCY}/team/", roster.Roster, "team"),
    site.route(f"{AGENCY}/cards/<uuid:card_id>/", working_life.EditCard, "card"),
    site.route(f"{AGENCY}/cards/<uuid:card_id>/delete/", working_life.DeleteCard, "delete_card"),
    site.route(f"{_PERSON}/pause/", working_life.PauseAccess, "pause"),
    site.route(f"{_PERSON}/resume/", working_life.ResumeAccess, "resume"),
    site.route(f"{_PERSON}/reinstate/", working_life.Reinstate, "reinstate"),
    site.route(f"{AGENCY}/invitations/", invitations.Invitations, "invitations"),
    site.route(f"{AGENCY}/managers/", managers.Managers, "managers"),
    site.route(f"{AGENCY}/audit-log/", audit_log.AuditLog, "audit_log"),
    site.route(f"{AGENCY}/agents/<uuid:user_id>/", agent.AgentPage, "agent"),
    site.route(f"{AGENCY}/colleagues/", roster.Colleagues, "colleagues"),
    site.route(
        f"{AGENCY}/memberships/<uuid:membership_id>/terminate/",
        termination.Terminate,
        "terminate",
    ),
    site.route(
        f"{AGENCY}/memberships/<uuid:membership_id>/cancel-termination/",
        termination.CancelTermination,
        "cancel_termination",
    ),
    site.route(f"{AGENCY}/terminate/", termination.TerminateMany, "terminate_many"),
    site.route(f"{AGENCY}/invite/", invitations.Invite, "invite"),
    site.route(
        f"{AGENCY}/invitations/<uuid:invitation_id>/resend/",
        invitations.Resend,
        "resend_invitation",
    ),
    site.route(
        f"{AGENCY}/invitations/<uuid:invitation_id>/revoke/",
        invitations.Revoke,
        "revoke_invitation",
    ),
    site.route(f"{AGENCY}/invite-list/", steps.Upload, "invite_list"),
    site.route(f"{_IMPORT}/", steps.Result, "import_result"),
    site.route(f"{_IMPORT}/columns/", steps.Columns, "import_columns"),
    site.route(f"{_IMPORT}/preview/", steps.Preview, "import_preview"),
    site.route(f"{_IMPORT}/discard/", steps.Discard, "import_discard"),
    site.route(f"{_IMPORT}/cancel/", steps.Cancel, "import_cancel"),
    site.route(f"{AGENCY}/invite-list/confirm/", invitations.ConfirmList, "confirm_list"),
    site.route(f"{AGENCY}/managers/appoint/", managers.Appoint, "appoint"),
    site.route(
        f"{AGENCY}/managers/<uuid:user_id>/password-link/",
        managers.PasswordLink,
        "password_link",
    ),
    site.route(
        f"{AGENCY}/managers/<uuid:user_id>/remove/",
        managers.RemoveManager,
        "remove_manager",
    ),
    site.route(f"{AGENCY}/settings/", agency.Settings, "settings"),
    site.route(f"{AGENCY}/keys/", keys.Keys, "keys"),
    site.route(f"{AGENCY}/keys/new/", keys.NewKey, "new_key"),
    site.route(f"{AGENCY}/keys/<uuid:key_id>/revoke/", keys.RevokeKey, "revoke_key"),
    # The operator's
    site.route(
        "memberships/company/", operator_agencies.Agencies, "memberships_company_changelist"
    ),
    site.route("agencies/create/", operator_agencies.CreateAgency, "create_agency"),
    site.route(f"{AGENCY}/suspend/", operator_agencies.Suspend, "suspend"),
    site.route(f"{AGENCY}/reactivate/", operator_agencies.Reactivate, "reactivate"),
    site.route("memberships/user/", operator_users.Users, "memberships_user_changelist"),
    site.route("users/<uuid:user_id>/", operator_users.UserPage, "user"),
    site.route("users/<uuid:user_id>/phone/", operator_users.ChangePhone, "change_phone"),
    site.route("users/<uuid:user_id>/block/", operator_users.Block, "block"),
    site.route("users/<uuid:user_id>/unblock/", operator_users.Unblock, "unblock"),
    site.route("users/<uuid:user_id>/lift-lockout/", operator_users.LiftLockout, "lift_lockout"),
    site.route("users/<uuid:user_id>/reset-factor/", operator_users.ResetFactor, "reset_factor"),
    site.route("users/<uuid:user_id>/erase/", operator_users.Erase, "erase"),
    site.route("audit-log/", audit_log.PlatformLog, "platform_log"),
    # Addresses that name no agency
    site.route("", moved("home"), "index", needs=VIEW_USERS),
    site.route("settings/", agency.OwnSettings, "own_settings"),
    *(
        site.route(
            f"memberships/{model}/",
            moved(name),
            f"memberships_{model}_changelist",
            needs=VIEW_USERS,
        )
        for model, name in [
            ("membership", "team"),
            ("invitation", "invitations"),
            ("roleassignment", "managers"),
            ("auditentry", "audit_log"),
        ]
    ),
]
