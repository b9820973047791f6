"""Reading YAML from anyone, in time and memory that its aliases and nesting cannot multiply."""

from typing import Any, ClassVar

import yaml
from yaml.composer import Composer

MOST_VALUES = 100_000
MOST_CHARACTERS = 4_000_000
DEEPEST = 50
TOO_DEEP = "The file is nested too deeply: flatten it."


class TooMuchYaml(yaml.MarkedYAMLError):
    """The YAML is past a limit. `problem` is a sentence for the file's author."""

    def __init__(self, event: Any, problem: str) -> None:
        super().__init__(problem=problem, problem_mark=event.start_mark)
        self.line: int = event.start_mark.line + 1


class BoundedLoader(Composer, yaml.CSafeLoader):
    """The loader for all YAML. An alias counts as its whole expansion, which bounds any walk.

    libyaml parses, many times faster than PyYAML. Its composer, which recurses in C, is replaced.
    """

    def __init__(self, text: str | bytes) -> None:
        yaml.CSafeLoader.__init__(self, text)
        Composer.__init__(self)
        self._values = self._characters = 0
        self._open: list[tuple[Any, int, int]] = []  # Each anchor, and the counts where it began.
        self._sizes: dict[Any, tuple[int, int] | None] = {}  # By anchor. None while it is open.

    def get_event(self) -> Any:
        event: Any = super().get_event()
        if isinstance(event, yaml.AliasEvent):
            if (size := self._sizes.get(event.anchor, (1, 0))) is None:
                raise TooMuchYaml(event, "These values hold or merge themselves: remove the alias.")
            self._count(event, *size)
        elif isinstance(event, yaml.NodeEvent):
            self._open.append((event.anchor, self._values, self._characters))
            self._sizes[event.anchor] = None
            self._count(event, 1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionEndEvent):
            anchor, values, characters = self._open.pop()
            self._sizes[anchor] = (self._values - values, self._characters - characters)
        return event

    def _count(self, event: yaml.Event, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if len(self._open) > DEEPEST:
            raise TooMuchYaml(event, TOO_DEEP)
        if self._values > MOST_VALUES or self._characters > MOST_CHARACTERS:
            raise TooMuchYaml(
                event,
                f"The file holds over {MOST_VALUES:,} values or {MOST_CHARACTERS:,} characters, "
                "with each alias written out: shorten it.",
            )


class TextLoader(BoundedLoader):
    """A loader whose values are all text, lists and tables. It acts on no tag."""

    yaml_constructors: ClassVar[dict[Any, Any]] = {}
