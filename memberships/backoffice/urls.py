from django.contrib.auth import views as auth_views

from memberships.backoffice import (
    account,
    agency,
    audit_log,
    home,
    invitations,
    managers,
    operator_agencies,
    operator_users,
    roster,
    termination,
)
from memberships.backoffice.site import PUBLIC, SIGNED_IN, site

urlpatterns = [
    site.route("login/", account.SignIn, "login"),
    site.route("forgot-password/", account.ForgotPassword, "forgot_password"),
    site.route("set-password/<uidb64>/<token>/", account.SetPassword, "set_password"),
    site.route("password_change/", account.ChangePassword, "password_change"),
    site.route(
        "logout/", auth_views.LogoutView.as_view(next_page="admin:login"), "logout", needs=PUBLIC
    ),
    site.route("language/", account.choose_language, "language", needs=PUBLIC),
    site.route("agency/", account.choose_agency, "choose_agency", needs=SIGNED_IN),
    site.route("", home.Home, "index"),
    site.route("memberships/membership/", roster.Roster, "memberships_membership_changelist"),
    site.route("agency/<uuid:company_id>/agents/<uuid:user_id>/", roster.AgentPage, "agent"),
    site.route("agency/<uuid:company_id>/colleagues/", roster.Colleagues, "colleagues"),
    site.route(
        "agency/<uuid:company_id>/memberships/<uuid:membership_id>/terminate/",
        termination.Terminate,
        "terminate",
    ),
    site.route(
        "agency/<uuid:company_id>/memberships/<uuid:membership_id>/cancel-termination/",
        termination.CancelTermination,
        "cancel_termination",
    ),
    site.route("agency/<uuid:company_id>/terminate/", termination.TerminateMany, "terminate_many"),
    site.route(
        "memberships/invitation/", invitations.Invitations, "memberships_invitation_changelist"
    ),
    site.route("agency/<uuid:company_id>/invite/", invitations.Invite, "invite"),
    site.route(
        "agency/<uuid:company_id>/invitations/<uuid:invitation_id>/resend/",
        invitations.Resend,
        "resend_invitation",
    ),
    site.route(
        "agency/<uuid:company_id>/invitations/<uuid:invitation_id>/revoke/",
        invitations.Revoke,
        "revoke_invitation",
    ),
    site.route("agency/<uuid:company_id>/invite-list/", invitations.InviteList, "invite_list"),
    site.route(
        "agency/<uuid:company_id>/invite-list/confirm/", invitations.ConfirmList, "confirm_list"
    ),
    site.route("invitation-template/", invitations.Template, "invitation_template"),
    site.route(
        "memberships/roleassignment/", managers.Managers, "memberships_roleassignment_changelist"
    ),
    site.route("agency/<uuid:company_id>/managers/appoint/", managers.Appoint, "appoint"),
    site.route(
        "agency/<uuid:company_id>/managers/<uuid:user_id>/password-link/",
        managers.PasswordLink,
        "password_link",
    ),
    site.route(
        "agency/<uuid:company_id>/managers/<uuid:user_id>/remove/",
        managers.RemoveManager,
        "remove_manager",
    ),
    site.route("memberships/auditentry/", audit_log.AuditLog, "memberships_auditentry_changelist"),
    site.route("settings/", agency.OwnSettings, "own_settings"),
    site.route("agency/<uuid:company_id>/settings/", agency.Settings, "settings"),
    site.route(
        "memberships/company/", operator_agencies.Agencies, "memberships_company_changelist"
    ),
    site.route("agencies/create/", operator_agencies.CreateAgency, "create_agency"),
    site.route("agency/<uuid:company_id>/suspend/", operator_agencies.Suspend, "suspend"),
    site.route("agency/<uuid:company_id>/reactivate/", operator_agencies.Reactivate, "reactivate"),
    site.route("memberships/user/", operator_users.Users, "memberships_user_changelist"),
    site.route("users/<uuid:user_id>/", operator_users.UserPage, "user"),
    site.route("users/<uuid:user_id>/phone/", operator_users.ChangePhone, "change_phone"),
    site.route("users/<uuid:user_id>/block/", operator_users.Block, "block"),
    site.route("users/<uuid:user_id>/unblock/", operator_users.Unblock, "unblock"),
    site.route("users/<uuid:user_id>/lift-lockout/", operator_users.LiftLockout, "lift_lockout"),
]
