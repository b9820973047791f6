from django.urls import URLPattern, URLResolver, include, path

from agents.features.fabrications.views import library
from agents.features.fabrications.views.new_tools import new_tool

_of_one = [
    path("", library.tool_page, name="fabrication"),
    path("retire/", library.retire, name="retire_fabrication"),
    path("reinstate/", library.reinstate, name="reinstate_fabrication"),
    path("reinstate/<int:suspension_id>/", library.reinstate, name="end_suspension"),
    path("<int:number>/retire/", library.retire, name="retire_version"),
    path("<int:number>/", library.tool_page, name="fabrication_version"),
    path("<int:number>/try/", library.try_it, name="try_fabrication"),
    path("<int:number>/share/", library.share, name="share_fabrication"),
    path("<int:number>/export/", library.export, name="export_fabrication"),
]

urlpatterns: list[URLPattern | URLResolver] = [
    path("fabrications/", library.library, name="fabrications"),
    path("fabrications/ask/", new_tool, {"way": "ask"}, name="ask_for_tool"),
    path("fabrications/write/", new_tool, {"way": "write"}, name="write_tool"),
    path("fabrications/import/", new_tool, {"way": "import"}, name="import_tools"),
    path("fabrications/export/", library.export, name="export_fabrications"),
    path("fabrications/jobs/<int:task_id>/dismiss/", library.dismiss, name="dismiss_job"),
    path(
        "fabrications/rejected/<int:version_id>/dismiss/", library.dismiss, name="dismiss_rejection"
    ),
    path("fabrications/<int:fabrication_id>/", include(_of_one)),
]
