from importlib import import_module

from django.apps import apps
from django.contrib import admin
from django.contrib.auth import admin as auth_admin  # noqa: F401  Registers Group.
from django.contrib.auth.models import Group

admin.site.site_header = admin.site.site_title = "Daedalus admin"
admin.site.index_title = "Reviews, history and people"
admin.site.enable_nav_sidebar = False  # Diffs need the width.


def _withdraw_pages_of(label: str) -> None:
    config = apps.get_app_config(label)
    import_module(f"{config.name}.admin")  # Its pages must be registered before they are removed.
    admin.site.unregister([m for m in config.get_models() if admin.site.is_registered(m)])


# Roles replace groups, and the queue holds only step ids.
admin.site.unregister(Group)
_withdraw_pages_of("django_q")
