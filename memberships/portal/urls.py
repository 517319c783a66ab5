from django.urls import path

from memberships.portal import account, asking, home, invitations, leaving, proofs, record
from memberships.portal.confirm_email import confirm_email
from memberships.portal.pages import route

urlpatterns = [
    path("", home.Entrance.as_view(), name="home"),
    path("language/", account.choose_language, name="language"),
    path("confirm-email/<uuid:user_id>/<token>/", confirm_email, name="confirm_email"),
    route("invitations/answer/", invitations.answer, "answer"),
    route("invitations/<uuid:invitation_id>/decline/", invitations.Decline, "decline"),
    route("set-password/", invitations.set_password, "set_password"),
    route("agencies/<uuid:company_id>/", home.AgencyPage, "agency"),
    route("agencies/<uuid:company_id>/move-notice/", leaving.MoveNotice, "move_notice"),
    route("agencies/<uuid:company_id>/select/", home.select, "select"),
    route("agencies/<uuid:company_id>/leave/", leaving.Leave, "leave"),
    route("agencies/<uuid:company_id>/withdraw-notice/", leaving.WithdrawNotice, "withdraw_notice"),
    route("agencies/<uuid:company_id>/prove/", proofs.ProveCurrent, "prove_current"),
    route("requests/<uuid:request_id>/withdraw/", asking.withdraw, "withdraw_request"),
    route("proofs/", proofs.Proofs, "proofs"),
    route("proofs/<uuid:proof_id>/", proofs.OneProof, "proof"),
    route("proofs/<uuid:proof_id>/qr/", proofs.FullScreen, "proof_qr"),
    route("proofs/<uuid:proof_id>/revoke/", proofs.Revoke, "revoke_proof"),
    route("become-agent/", home.BecomeAgent, "become_agent"),
    route("become-investor/", leaving.BecomeInvestor, "become_investor"),
    route("record/", record.Record, "record"),
    route("record/prove/", proofs.ProveRecord, "prove_record"),
    route("account/", account.Account, "account"),
    route("account/phone/", account.AskNewPhone, "phone"),
    route("account/phone/confirm/", account.ConfirmNewPhone, "confirm_phone"),
    route("account/data/", account.download, "data"),
    route("account/erase/", account.AskErasure, "erase"),
    route("account/erase/confirm/", account.ConfirmErasure, "confirm_erasure"),
    route("account/sign-out/", account.sign_out, "sign_out"),
    route("account/sign-out-everywhere/", account.SignOutEverywhere, "sign_out_everywhere"),
]
