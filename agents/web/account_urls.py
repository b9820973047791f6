from django.urls import path

from agents.web.views import accounts

urlpatterns = [
    path("login/", accounts.SignIn.as_view(), name="login"),
    path("logout/", accounts.sign_out, name="logout"),
    path("setup/<str:code>/", accounts.first_admin, name="first_admin"),
]
