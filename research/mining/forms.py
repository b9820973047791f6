"""The forms that mine a suite, and that start runs on one."""

from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.http import QueryDict

from agents.adapters.providers.table import row_of, stored_table
from agents.api.requests import LARGEST_ID
from agents.flow.config import CODER_ROLES, MODEL_ROLES, SWITCHES
from agents.flow.table import RouteName
from agents.models.budgets import DEFAULT_LIMITS, Unit
from agents.models.model_profiles import ModelProfile
from agents.queries.coders import offered_agents
from agents.queries.configuration import role_models
from agents.refusals import Refusal
from research.evaluations.configurations import (
    LONGEST_NAME,
    MOST_BYTES,
    Configuration,
    parse_configurations,
)
from research.evaluations.starting import MOST_PARALLEL, USUAL_PARALLEL, Request
from research.mining.actions import Search
from research.mining.queries import minable_repositories
from research.models import Evaluation, Suite

MOST_INSTANCES = 500
_CODE = {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}
_DESCRIBING = ("agent", "coder", "model", "route")
_CONFIGURATIONS = 4  # More are written as YAML.


def _line(label: str, longest: int, placeholder: str = "", help_text: str = "") -> forms.Field:
    return forms.RegexField(
        r"^[^\x00-\x1f\x7f-\x9f]*\Z",
        label=label,
        max_length=longest,
        required=False,
        strip=True,
        help_text=help_text,
        widget=forms.TextInput(_CODE | {"placeholder": placeholder}),
        error_messages={"invalid": "Write it as one line."},
    )


def _tokens(label: str, help_text: str = "") -> forms.Field:
    return forms.IntegerField(
        label=label, required=False, min_value=1, max_value=10**12, help_text=help_text
    )


def _dollars(label: str) -> forms.Field:
    return forms.FloatField(label=label, required=False, min_value=0.0001)


def _has_price(model: str) -> bool:
    """Whether a budget in dollars is likely to work for it. Only a worker can be sure."""
    is_given = ModelProfile.objects.filter(name=model, prompt_price__isnull=False).exists()
    return is_given or "input_cost_per_token" in row_of(model, stored_table())


class SearchForm(forms.Form):
    limit = forms.IntegerField(
        label="Instances to find", initial=10, min_value=1, max_value=MOST_INSTANCES
    )
    commits = forms.IntegerField(
        label="Commits to search", initial=500, min_value=1, max_value=10_000
    )
    setup_command = _line("Set-up command", 2000, "The repository's", "Write none for no set-up.")
    test_command = _line("Test command", 2000, "The repository's")

    def search(self) -> Search:
        return Search(**{name: self.cleaned_data[name] for name in SearchForm.base_fields})


class NewSuiteForm(SearchForm):
    repository = forms.IntegerField(min_value=0, max_value=LARGEST_ID, widget=forms.Select)

    def __init__(self, user: User, data: QueryDict | None) -> None:
        super().__init__(data)
        self.choices = list(minable_repositories(user).values_list("pk", "name"))
        self.fields["repository"].widget.choices = self.choices


class ConfigurationForm(forms.Form):
    """One run's settings. A further form that is left empty makes no run."""

    name = _line("Name", LONGEST_NAME, "Optional")
    model = _line("Model of every role", 200)
    coder = _line("Model of the coders", 200, "As every role")
    agent = forms.ChoiceField(label="Coding agent", required=False)
    route = forms.ChoiceField(required=False, choices=[("", "Full"), (RouteName.QUICK, "Quick")])
    switched_off = forms.MultipleChoiceField(
        label="Switch off",
        required=False,
        choices=[(each, each.replace("_", " ").capitalize()) for each in SWITCHES],
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(
        self, data: QueryDict | None, number: int, agents: dict[str, str], models: str
    ) -> None:
        super().__init__(data, prefix=f"c{number}")
        self.fields["model"].widget.attrs["placeholder"] = models
        field: Any = self.fields["agent"]
        field.choices = [("", "As in the settings"), *agents.items()]

    @property
    def is_filled(self) -> bool:
        return any(field.value() for field in self)

    def configuration(self) -> Configuration:
        typed = self.cleaned_data
        models = dict.fromkeys(MODEL_ROLES, typed["model"]) if typed["model"] else {}
        models |= dict.fromkeys(CODER_ROLES, typed["coder"]) if typed["coder"] else {}
        agents = dict.fromkeys(CODER_ROLES, typed["agent"]) if typed["agent"] else {}
        off = [f"no {each.replace('_', ' ')}" for each in typed["switched_off"]]
        described = ", ".join(filter(None, [*(typed[key] for key in _DESCRIBING), *off]))
        name = typed["name"] or described[:LONGEST_NAME] or "Present settings"
        route = RouteName(typed["route"] or RouteName.FULL)
        return Configuration(
            name, models, frozenset(typed["switched_off"]), agents=agents, route=route
        )


class RunForm(forms.Form):
    instances = forms.MultipleChoiceField(
        error_messages={"required": "Tick at least one instance."}
    )
    patches = forms.ChoiceField(
        label="What to score",
        choices=[
            (Evaluation.Patches.AGENT, "The agents' work"),
            (Evaluation.Patches.GOLD, "The real commits: all should pass, at no cost"),
            (Evaluation.Patches.EMPTY, "No change: all should fail, at no cost"),
        ],
    )
    yaml = forms.CharField(
        label="Configurations as YAML",
        required=False,
        max_length=MOST_BYTES,
        help_text="They run besides any filled in above. Here, each role can have its own model.",
        widget=forms.Textarea(
            _CODE | {"rows": "3", "placeholder": "name: strong planner\nmodels: {planner: MODEL}"}
        ),
    )
    max_cost_usd = _dollars("Dollars for each run")
    max_tokens = _tokens("Tokens for each run", "For a model with no known price, give only this.")
    instance_max_cost_usd = _dollars("Dollars for an instance")
    instance_max_tokens = _tokens("Tokens for an instance")
    parallel = forms.IntegerField(
        label="Instances at once", initial=USUAL_PARALLEL, min_value=1, max_value=MOST_PARALLEL
    )

    def __init__(self, suite: Suite, data: QueryDict | None) -> None:
        self.rows = list(suite.instances.defer("instance"))
        in_force = list(dict.fromkeys(role_models().values()))
        unit = Unit.USD if all(map(_has_price, in_force)) else Unit.TOKENS
        budget = {"max_cost_usd" if unit == Unit.USD else "max_tokens": int(DEFAULT_LIMITS[unit])}
        super().__init__(data, initial={"instances": [row.commit for row in self.rows], **budget})
        field: Any = self.fields["instances"]
        field.choices = [(row.commit, row.title) for row in self.rows]
        agents = offered_agents([suite.repository])
        self.configurations = [
            ConfigurationForm(data, number, agents, ", ".join(in_force))
            for number in range(1, _CONFIGURATIONS + 1)
        ]

    def clean_yaml(self) -> list[Configuration]:
        text = self.cleaned_data["yaml"]
        try:
            return parse_configurations(text.encode(), "The YAML", "YAML") if text else []
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None

    def clean(self) -> None:
        if any(form.errors for form in self.configurations):
            raise forms.ValidationError("Correct the marked configuration.")

    def wishes(self) -> Request:
        typed = dict(self.cleaned_data)
        del typed["instances"]
        first, *others = self.configurations
        filled, written = [form for form in others if form.is_filled], typed.pop("yaml")
        # An empty first form is the present settings, unless the YAML alone says what to run.
        chosen = [first, *filled] if first.is_filled or filled or not written else []
        return Request("", [*(form.configuration() for form in chosen), *written], **typed)
