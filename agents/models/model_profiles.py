"""Which models are chosen, and what is known about each."""

from dataclasses import replace
from datetime import timedelta

from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone

from agents.adapters.providers.traits import SMALLEST_WINDOW, Effort, Price, ToolCalls, Traits

# A server may be restarted with a larger context, or with tool calling switched on.
_LEARNT_FOR = timedelta(days=1)
_MILLION = 1_000_000


class ModelProfile(models.Model):
    """What an admin has said about a model, and what its provider's refusals have shown."""

    name = models.CharField(
        max_length=200, unique=True, help_text="As on the settings page, such as ollama:llama3.1."
    )
    tool_calls = models.CharField(
        max_length=6,
        default=ToolCalls.AUTO.value,
        choices=[
            (ToolCalls.AUTO.value, "Native, or as text if the provider refuses"),
            (ToolCalls.NATIVE.value, "Always native"),
            (ToolCalls.TEXT.value, "Always as text"),
        ],
    )
    reasoning_effort = models.CharField(
        max_length=10,
        blank=True,
        choices=[(effort.value, effort.value) for effort in Effort],
        help_text="For the roles that have no effort of their own. Empty means the common one.",
    )
    sees_images = models.BooleanField(
        null=True, blank=True, help_text="Unknown means as listed, or else until it refuses one."
    )
    context_tokens = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(SMALLEST_WINDOW)],
        help_text="Conversations are compacted to fit this. Empty means the model's own size.",
    )
    prompt_price = models.FloatField(
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
        help_text="US dollars for a million tokens, or 0 if free. Empty means the listed price.",
    )
    completion_price = models.FloatField(null=True, blank=True, validators=[MinValueValidator(0)])

    refused_tools = models.DateTimeField(null=True, editable=False)
    refused_images = models.DateTimeField(null=True, editable=False)
    refused_length = models.DateTimeField(null=True, editable=False)
    stated_context_tokens = models.PositiveIntegerField(null=True, editable=False)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(prompt_price__isnull=True, completion_price__isnull=True)
                | models.Q(prompt_price__isnull=False, completion_price__isnull=False),
                name="both_prices_or_none",
                violation_error_message="Give both prices, or neither.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def applied_to(self, listed: Traits) -> Traits:
        lately = timezone.now() - _LEARNT_FOR
        tool_calls = ToolCalls(self.tool_calls)
        if tool_calls == ToolCalls.AUTO and self.refused_tools and self.refused_tools > lately:
            tool_calls = ToolCalls.TEXT
        windows = [self.context_tokens or listed.window]
        if self.refused_length and self.refused_length > lately:
            windows.append(self.stated_context_tokens)
        window = min(filter(None, windows), default=None)
        effort = Effort(self.reasoning_effort) if self.reasoning_effort else None
        traits = replace(listed, tool_calls=tool_calls, window=window, effort=effort)
        if self.sees_images is not None:
            traits = replace(traits, sees_images=self.sees_images)
        elif self.refused_images and self.refused_images > lately:
            traits = replace(traits, sees_images=False)
        if self.prompt_price is None or self.completion_price is None:
            return traits
        price = Price(self.prompt_price / _MILLION, self.completion_price / _MILLION)
        return replace(traits, price=price, price_is_given=True)


class ModelChoices(models.Model):
    """The roles' models and the coders' agents. An empty field is inherited."""

    model = models.CharField(
        max_length=200,
        blank=True,
        help_text="gpt-…, claude-…, ollama:NAME, or any litellm name such as openai/NAME.",
    )
    planner_model = models.CharField(max_length=200, blank=True)
    coder_1_model = models.CharField(max_length=200, blank=True)
    coder_2_model = models.CharField(max_length=200, blank=True)
    tester_model = models.CharField(max_length=200, blank=True)
    documenter_model = models.CharField(max_length=200, blank=True)
    router_model = models.CharField(max_length=200, blank=True)
    coder_1_agent = models.CharField(max_length=1000, blank=True)
    coder_2_agent = models.CharField(max_length=1000, blank=True)

    class Meta:
        abstract = True

    def model_of(self, role: str) -> str:
        return getattr(self, f"{role}_model")

    def agent_of(self, role: str) -> str:
        return getattr(self, f"{role}_agent")
