"""Calls to language models. Importing this is cheap: litellm loads on first use."""

from agents.llm.calls import check_model, complete
from agents.llm.catalogue import known_traits, priced_for
from agents.llm.faults import ContextOverflow, ModelFault
from agents.llm.library import preload

__all__ = [
    "ContextOverflow",
    "ModelFault",
    "check_model",
    "complete",
    "known_traits",
    "preload",
    "priced_for",
]
