from django.apps import AppConfig

from agents import hooks
from agents.flow.table import StepName


class FabricationsConfig(AppConfig):
    name = "agents.features.fabrications"

    def ready(self) -> None:
        hooks.step_functions[StepName.BUILD_TOOL] = f"{self.name}.steps.build_tool"
        hooks.step_functions[StepName.PROVE_TOOLS] = f"{self.name}.steps.prove_tools"
        hooks.step_functions[StepName.TRY_TOOL] = f"{self.name}.steps.try_tool"
        hooks.tool_providers.add(f"{self.name}.provider.FabricationProvider")
        hooks.approval_kinds.add(f"{self.name}.approvals.KIND")
        hooks.page_urls.add(f"{self.name}.urls.urlpatterns")
        hooks.api_urls.add(f"{self.name}.api.urlpatterns")
        hooks.home_notices.add("fabrications/rejections.html")
        hooks.task_panel.add("fabrications/task_panel.html")
        hooks.navigation.add("fabrications/navigation.html", position=10)
