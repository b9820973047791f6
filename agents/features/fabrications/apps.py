from django.apps import AppConfig


class FabricationsConfig(AppConfig):
    name = "agents.features.fabrications"
