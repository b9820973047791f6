"""The ways in which a call to a model fails. Each message is one sentence: cause, then fix."""

from agents.adapters.providers.names import WHERE
from agents.faults import Fault, Remedy


class ModelFault(Fault):
    """The model cannot be used until a person changes something."""

    remedy = Remedy.MODEL


class ContextOverflow(ModelFault):
    """The conversation no longer fits the model, or the account's limit for one request."""

    def __init__(self, model: str, window: int | None = None) -> None:
        super().__init__(
            f"The conversation is too long for {model}: "
            f"choose a model with a larger context {WHERE}."
        )
        self.model = model
        self.window = window  # In tokens, if the provider said.


class ToolsRefused(ModelFault):
    """The model has no tool calling of its own."""


class ImagesRefused(ModelFault):
    """The model takes no images at all, if it `is_blind`, or else not those of this request."""

    def __init__(self, model: str, said: str, *, is_blind: bool) -> None:
        self.cause = f"The provider of {model} refused the images ({said})"
        super().__init__(f"{self.cause}: choose a model that can see {WHERE}.")
        self.is_blind = is_blind


class ReasoningRefused(ModelFault):
    """Signed reasoning in the history is from another model, account or prefix."""


class EffortRefused(ModelFault):
    """The model cannot reason, or not at the effort that was asked for."""


class Declined(ModelFault):
    """The provider's safety rules stopped the prompt or the reply, and would do so again."""

    def __init__(self, model: str, reason: str) -> None:
        self.cause = f"The provider of {model} declined the request ({reason})"
        super().__init__(
            f"{self.cause}: reword the task, or choose another model or a FALLBACK_MODEL {WHERE}."
        )


class TransientFault(ModelFault):
    """A failure that may be over by the next attempt."""

    def __init__(self, cause: str, fix: str, *, attempts: int, retry_after: float = 0) -> None:
        super().__init__(f"{cause}: {fix}.")
        self.cause = cause
        self.attempts = attempts
        self.retry_after = retry_after


class TruncatedStream(Exception):
    """The stream ended before the provider said that the reply was complete."""
