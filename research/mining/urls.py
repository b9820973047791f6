from django.urls import URLPattern, URLResolver, include, path

from research.mining import views

_of_suite = [
    path("", views.suite_page, name="suite"),
    path("evaluate/", views.start_page, name="evaluate_suite"),
    path("stop/", views.stop, name="stop_mining"),
    path("delete/", views.delete, name="delete_suite"),
]

urlpatterns: list[URLPattern | URLResolver] = [
    path("evaluations/suites/", views.suites_page, name="suites"),
    path("evaluations/suites/<int:suite_id>/", include(_of_suite)),
]
