from django.apps import AppConfig


class NotificationsConfig(AppConfig):
    name = "agents.features.notifications"
