"""The first module that a spawned process imports, so that its job can then import models."""

from collections.abc import Callable

import django
from django.apps import apps

if not apps.ready:
    django.setup()


def after_setup(work: Callable[[], object]) -> None:
    work()
