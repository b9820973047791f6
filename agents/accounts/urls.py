from django.urls import path

from agents.accounts.views import own_account, people, sign_in, single_sign_on

urlpatterns = [
    path("login/", sign_in.sign_in, name="login"),
    path("logout/", sign_in.sign_out, name="logout"),
    path("setup/<str:code>/", sign_in.first_admin, name="first_admin"),
    path("join/<str:code>/", sign_in.join, name="join"),
    path("reset/", sign_in.forgotten_password, name="forgotten_password"),
    path("reset/<str:code>/", sign_in.reset_password, name="reset_password"),
    path("sso/", single_sign_on.start, name="sso"),
    path("sso/callback/", single_sign_on.callback, name="sso_callback"),
    path("account/", own_account.profile, name="account"),
    path("account/password/", own_account.change_password, name="change_password"),
    path("account/tokens/", own_account.tokens_page, name="tokens"),
    path("account/tokens/<int:token_id>/revoke/", own_account.revoke_token, name="revoke_token"),
    path("people/", people.people, name="people"),
    path("people/<int:user_id>/reset-link/", people.reset_link, name="reset_link"),
    path(
        "people/invitations/<int:invitation_id>/revoke/",
        people.revoke_invitation,
        name="revoke_invitation",
    ),
]
