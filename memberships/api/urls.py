from memberships.api.access import AccessViewSet as Access
from memberships.api.access import BulkAccessViewSet as BulkAccess
from memberships.api.auth import SignInViewSet as SignIn
from memberships.api.base import route
from memberships.api.cards import CardsViewSet as Cards
from memberships.api.comparison import StaffComparisonViewSet as Comparison
from memberships.api.employment import WorkingLifeViewSet as Employment
from memberships.api.exits import ExitsViewSet as Exits
from memberships.api.feed import FeedViewSet as Feed
from memberships.api.invitations import InvitationImportViewSet as Import
from memberships.api.invitations import InvitationsViewSet as Invitations
from memberships.api.joining import JoinLinksViewSet as Links
from memberships.api.joining import JoinRequestsViewSet as Requests
from memberships.api.keys import KeysViewSet as Keys
from memberships.api.me import MeViewSet as Me
from memberships.api.offices import OfficesViewSet as Offices
from memberships.api.platform import PlatformViewSet as Platform
from memberships.api.privacy import PrivacyViewSet as Privacy
from memberships.api.proofs import ProofsViewSet as Proofs
from memberships.api.team import TeamViewSet as Team

COMPANY = "companies/<id:company_id>"
AGENT = f"{COMPANY}/agents/<id:agent_user_id>"
MEMBERSHIP = f"{COMPANY}/memberships/<id:membership_id>"
CARD = f"{COMPANY}/cards/<id:card_id>"
INVITATIONS = f"{COMPANY}/agent-invitations"

urlpatterns = [
    route("me", Me, get="profile", patch="change_profile"),
    route("me/access", Access, get="own"),
    route("me/agency-memberships", Me, get="memberships"),
    route("me/agency-membership/leave", Me, post="leave"),
    route("me/agency-membership/resignation", Me, delete="withdraw_notice"),
    route("me/agent-invitations", Me, get="invitations"),
    route("me/agent-invitations/<id:invitation_id>/accept", Me, post="accept"),
    route("me/agent-invitations/<id:invitation_id>/decline", Me, post="decline"),
    route("me/become-agent", Me, post="become_agent"),
    route("me/become-investor", Me, post="become_investor"),
    route("me/active-agency", Me, post="select_agency"),
    route("me/join-requests", Requests, get="own", post="ask"),
    route("me/join-requests/<id:request_id>", Requests, delete="withdraw"),
    route("me/proofs", Proofs, get="own", post="make"),
    route("me/proofs/<id:proof_id>", Proofs, delete="revoke"),
    route("me/data", Privacy, get="own_data"),
    route("me/erase", Privacy, post="erase_self"),
    route(f"{COMPANY}/agents", Team, get="roster"),
    route(AGENT, Team, get="agent", put="put_agent"),
    route(f"{AGENT}/terminate", Team, post="terminate"),
    route(f"{AGENT}/scheduled-termination", Team, delete="cancel_termination"),
    route(f"{AGENT}/successors", Team, put="name_successors"),
    route(f"{AGENT}/pause", Employment, post="pause"),
    route(f"{AGENT}/resume", Employment, post="resume"),
    route(f"{AGENT}/reinstate", Employment, post="reinstate"),
    route(f"{AGENT}/handed-work", Employment, get="handed_work"),
    route(f"{MEMBERSHIP}/card", Employment, patch="change_card"),
    route(f"{MEMBERSHIP}/items", Exits, get="items", post="add_item"),
    route(f"{MEMBERSHIP}/items/<id:item_id>", Exits, patch="change_item", delete="delete_item"),
    route(f"{MEMBERSHIP}/exit", Exits, get="exit"),
    route(f"{MEMBERSHIP}/exit/lines/<int:line_id>/dismiss", Exits, post="dismiss"),
    route("memberships/<id:membership_id>/exit-confirmations", Exits, post="confirm"),
    route(f"{COMPANY}/cards", Cards, get="cards", post="add"),
    route(CARD, Cards, get="card", patch="change"),
    route(f"{CARD}/invite", Cards, post="invite"),
    route(f"{CARD}/end", Cards, post="end"),
    route(f"{CARD}/reopen", Cards, post="reopen"),
    route(f"{CARD}/match", Cards, post="match"),
    route(f"{CARD}/take-back", Cards, post="take_back"),
    route(f"{CARD}/items", Cards, get="items", post="add_item"),
    route(f"{CARD}/items/<id:item_id>", Cards, patch="change_item", delete="delete_item"),
    route(f"{CARD}/exit", Cards, get="exit"),
    route(f"{COMPANY}/turnover", Cards, get="turnover"),
    route(f"{AGENT}/transfer", Offices, post="transfer"),
    route(f"{COMPANY}/offices", Offices, get="offices", post="add"),
    route(f"{COMPANY}/offices/<id:office_id>", Offices, patch="change"),
    route(f"{COMPANY}/colleagues", Team, get="colleagues"),
    route(f"{COMPANY}/managers", Team, get="managers"),
    route(f"{COMPANY}/managers/<id:user_id>", Team, put="appoint_manager", delete="remove_manager"),
    route(f"{COMPANY}/audit-log", Team, get="audit_log"),
    route(INVITATIONS, Invitations, get="sent", post="invite"),
    route(f"{INVITATIONS}/import", Import, post="upload"),
    route(f"{COMPANY}/staff-comparison", Comparison, post="compare"),
    route(f"{INVITATIONS}/<id:invitation_id>/revoke", Invitations, post="revoke"),
    route(f"{INVITATIONS}/<id:invitation_id>/resend", Invitations, post="resend"),
    route(f"{COMPANY}/join-links", Links, get="links", post="make"),
    route(f"{COMPANY}/join-links/<id:link_id>", Links, delete="revoke"),
    route(f"{COMPANY}/join-requests", Requests, get="received"),
    route(f"{COMPANY}/join-requests/<id:request_id>/approve", Requests, post="approve"),
    route(f"{COMPANY}/join-requests/<id:request_id>/decline", Requests, post="decline"),
    route("auth/token", SignIn, post="token"),
    route("auth/token/refresh", SignIn, post="refresh"),
    route("auth/sign-out", SignIn, post="sign_out"),
    route("auth/code", SignIn, post="code"),
    route("auth/code/confirm", SignIn, post="confirm_code"),
    route("users", Platform, get="users", post="create_user"),
    route("users/by-external-id/<path:external_id>", Platform, put="put_user"),
    route("users/<id:user_id>/block", Platform, post="block"),
    route("users/<id:user_id>/unblock", Platform, post="unblock"),
    route("users/<id:user_id>/phone", Platform, post="change_phone"),
    route("users/<id:user_id>", Platform, get="user", patch="change_user"),
    route("users/<id:user_id>/memberships", Platform, get="memberships"),
    route("users/<id:user_id>/access", Access, get="of_user"),
    route("users/<id:user_id>/erase", Privacy, post="erase"),
    route("companies", Platform, get="companies", post="create_company"),
    route(COMPANY, Platform, get="company", patch="change_company"),
    route(f"{COMPANY}/keys", Keys, get="keys", post="issue"),
    route(f"{COMPANY}/keys/<id:key_id>", Keys, delete="revoke"),
    route(f"{COMPANY}/suspend", Platform, post="suspend"),
    route(f"{COMPANY}/reactivate", Platform, post="reactivate"),
    route(f"{COMPANY}/close", Platform, post="close_company"),
    route("events", Feed, get="events"),
    route(f"{COMPANY}/events", Feed, get="of_agency"),
    route("memberships/snapshot", Feed, get="snapshot"),
    route("access/snapshot", Feed, get="access_snapshot"),
    route("users/snapshot", Feed, get="users_snapshot"),
    route("companies/snapshot", Feed, get="companies_snapshot"),
    route("access/check", Access, get="check"),
    route("access/forward", Access, get="forward"),
    route("access/checks", BulkAccess, post="checks"),
]
