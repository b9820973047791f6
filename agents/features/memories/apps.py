from django.apps import AppConfig

from agents import hooks


class MemoriesConfig(AppConfig):
    name = "agents.features.memories"

    def ready(self) -> None:
        hooks.prompt_sections.add(f"{self.name}.lessons.prompt_section")
        hooks.after_hand_in.add(f"{self.name}.lessons.learn")
        hooks.after_rejection.add(f"{self.name}.learning.learn_from_rejection")
        hooks.page_urls.add(f"{self.name}.urls.urlpatterns")
        hooks.api_urls.add(f"{self.name}.api.urlpatterns")
        hooks.task_plan_links.add("memories/plan_links.html")
