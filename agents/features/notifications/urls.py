from django.urls import path

from agents.features.notifications import views

urlpatterns = [
    path("notifications/", views.notifications_page, name="notifications"),
    path("notifications/email/", views.turn_on_email, name="turn_on_email"),
    path("notifications/<int:channel_id>/change/", views.change, name="change_channel"),
    path("notifications/<int:channel_id>/test/", views.send_test, name="test_channel"),
    path("notifications/<int:channel_id>/remove/", views.remove, name="remove_channel"),
]
