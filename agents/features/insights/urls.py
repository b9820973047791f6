from django.urls import path

from agents.features.insights import views

urlpatterns = [path("insights/", views.insights_page, name="insights")]
