from django.apps import AppConfig


class TelegramConfig(AppConfig):
    name = "agents.features.telegram"
