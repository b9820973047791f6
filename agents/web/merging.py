"""Forms that never overwrite what someone else changed while they were open.

A form sends back, in hidden inputs, the values that it first showed. A field that its user left
alone then takes the value that is stored now. One that two people changed is an error, which
names the other value.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from django import forms
from django.http import HttpRequest, QueryDict
from django.utils.functional import cached_property
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from agents.engine.locks import locked_database
from agents.refusals import Conflict, Refusal


class MergingForm(forms.Form):
    """A form whose `initial` must be the values stored now, even when it is bound."""

    data: QueryDict
    # Fields that depend on each other. A change to one counts as a change to all.
    inseparable: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> forms.BoundField:
        # Rendering, cleaning and `changed_data` all begin here, once subclasses have their fields.
        self._conflicts  # noqa: B018
        return super().__getitem__(name)

    @property
    def shown_values(self) -> SafeString:
        """The hidden inputs, for a template that writes the visible ones itself."""
        return format_html_join("", "{}", ([each.as_hidden(only_initial=True)] for each in self))

    def full_clean(self) -> None:
        super().full_clean()
        for name, conflict in self._conflicts.items():
            self.add_error(name, conflict)

    def changes(self) -> dict[str, Any]:
        """Return the fields that the user changed. Raise a Refusal if the form has errors."""
        if not self.is_valid():
            problems = (f"{self[name].label}: {errors[0]}" for name, errors in self.errors.items())
            raise (Conflict if self._conflicts else Refusal)(" ".join(problems))
        return {name: self.cleaned_data[name] for name in self.changed_data}

    @cached_property
    def _conflicts(self) -> dict[str, str]:
        """Merge the posted data with the stored values, and return the errors by field."""
        if isinstance(self, forms.ModelForm) and self.instance._state.adding:
            return {}
        editable = {
            name: field
            for name, field in self.fields.items()
            if not (field.disabled or field.widget.is_hidden)
        }
        for field in editable.values():
            field.show_hidden_initial = True
        if not self.is_bound:
            return {}
        # A script may post no hidden inputs. It was shown no values, so none can be stale.
        was_shown = any(self.add_initial_prefix(name) in self.data for name in editable)
        values = {name: self._values(name, was_shown=was_shown) for name in editable}
        touched = {name for name, (shown, sent, _) in values.items() if sent != shown}
        if touched.intersection(self.inseparable):
            touched.update(self.inseparable)
        merged, conflicts = self.data.copy(), {}
        for name, (shown, sent, stored) in values.items():
            if shown != stored != sent and name in touched:
                conflicts[name] = _conflict(editable[name], stored)
            elif shown != stored:
                merged.setlist(self.add_prefix(name), stored)
            # The error shows the stored value, so the next submission may replace it.
            merged.setlist(self.add_initial_prefix(name), stored)
        self.data = merged
        return conflicts

    def _values(self, name: str, *, was_shown: bool) -> tuple[list[str], list[str], list[str]]:
        """What a field showed at first, what was sent for it, and what is stored now."""
        field = self.fields[name]
        stored = field.prepare_value(self.get_initial_for_field(field, name))
        shown = self.data.getlist(self.add_initial_prefix(name)) if was_shown else stored
        sent = field.widget.value_from_datadict(self.data, self.files, self.add_prefix(name))
        return _as_sent(field, shown), _as_sent(field, sent), _as_sent(field, stored)


class MergingModelForm(MergingForm, forms.ModelForm):
    pass


def locked_if_sent(request: HttpRequest) -> AbstractContextManager[None]:
    """Lets nobody change what is stored between a form's merging and its saving."""
    return locked_database() if request.method == "POST" else nullcontext()


def _as_sent(field: forms.Field, value: Any) -> list[str]:
    """A field's value as a browser would send it, in a form that can be compared."""
    values = value if isinstance(value, list | tuple) else [value]
    texts = (str(each).replace("\r\n", "\n").strip() for each in values if each is not None)
    if isinstance(field.widget, forms.CheckboxInput):
        return [str("True" in texts)]
    return sorted(filter(None, texts))


def _conflict(field: forms.Field, stored: list[str]) -> str:
    labels = {str(value): label for value, label in getattr(field, "choices", ())}
    theirs = ", ".join(f"“{labels.get(each, each)}”" for each in stored) or "nothing"
    return (
        f"Someone else changed this to {theirs} while the form was open, so nothing was saved. "
        "To replace that, send your change again."
    )
