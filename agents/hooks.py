"""What a feature may add to the core. Each does so in the `ready` method of its AppConfig."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from django.utils.module_loading import import_string

T = TypeVar("T")


class Hook(Generic[T]):
    """Objects named by their dotted paths, so that each process imports only those that it uses."""

    def __init__(self) -> None:
        self._paths: dict[str, None] = {}

    def add(self, path: str) -> None:
        self._paths[path] = None

    def __iter__(self) -> Iterator[T]:
        return map(import_string, self._paths)


# --- Workers ---

# Called about once a second.
periodic_jobs: Hook[Callable[[], None]] = Hook()
# Called with the task, the name of the step that has ended, and the seconds that it took.
after_step: Hook[Callable[[Any, str, float], None]] = Hook()
