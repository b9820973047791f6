"""Calls to language models. Importing this is cheap: litellm loads on first use."""

from agents.adapters.llm.calls import check_model, complete
from agents.adapters.llm.catalogue import known_traits, priced_for
from agents.adapters.llm.faults import ContextOverflow, ImagesRefused, ModelFault
from agents.adapters.llm.library import preload

__all__ = [
    "ContextOverflow",
    "ImagesRefused",
    "ModelFault",
    "check_model",
    "complete",
    "known_traits",
    "preload",
    "priced_for",
]
