from django.urls import path

from agents.features.telegram import views

urlpatterns = [
    path("account/telegram/", views.telegram_page, name="telegram"),
    path("account/telegram/<int:link_id>/change/", views.change, name="change_telegram"),
    path("account/telegram/<int:link_id>/unlink/", views.unlink, name="unlink_telegram"),
]
