from django.contrib.auth import views as auth
from django.urls import path

from rubricator.accounts import views
from rubricator.accounts.forms import SignInForm

urlpatterns = [
    path(
        "sign-in/", auth.LoginView.as_view(form_class=SignInForm, template_name="accounts/sign_in.html"), name="sign-in"
    ),
    path("sign-out/", auth.LogoutView.as_view(), name="sign-out"),
    path("password/", views.ChangePasswordView.as_view(), name="password"),
    path("welcome/<str:secret>/", views.redeem_welcome_link, name="welcome"),
    path("tokens/", views.manage_tokens, name="tokens"),
    path("tokens/<int:token_id>/revoke/", views.revoke_user_token, name="token-revoke"),
    path("accounts/", views.manage_accounts, name="accounts"),
    path("accounts/<int:user_id>/reset/", views.reset_credentials, name="account-reset"),
    path("accounts/<int:user_id>/change/", views.change_account_flags, name="account-change"),
]
