"""Loads litellm so that it fetches nothing, prints nothing and reads no .env of its own."""

import functools
import importlib
import logging
import os
import sys
import warnings
from typing import Any

from agents.adapters.llm.connection import watched_client

_SWITCHES = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    # Its native runtime does not survive a fork.
    "LITELLM_RUST": "False",
    "LOGGING_EXECUTOR_MAX_THREADS": "1",
}

# litellm imports these at its first call, which would cost each process 0.7 s and 40 MB.
_LATE_IMPORTS = (
    "litellm._service_logger",
    "litellm.litellm_core_utils.default_encoding",
    "litellm.proxy._types",
)


def preload() -> None:
    """Load litellm and its slowest late imports now, so that forked workers share them."""
    load_litellm()
    for module in _LATE_IMPORTS:
        importlib.import_module(module)


@functools.cache
def load_litellm() -> Any:
    os.environ.update(_SWITCHES)
    import litellm

    litellm.suppress_debug_info = True
    litellm.disable_streaming_logging = True
    litellm.disable_hf_tokenizer_download = True
    # Or it counts the whole conversation at every call, with a tokenizer of 80 MB in each process.
    litellm.disable_token_counter = True
    litellm.drop_params = True
    # Or a reply that repeats a piece 100 times breaks off, and is paid for again at each attempt.
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize
    # litellm calls through OpenAI's SDK, which takes this client, or through a handler of its own.
    litellm.client_session = watched_client()
    litellm.llms.custom_httpx.http_handler.HTTPHandler.create_client = lambda _: watched_client()
    # Its own reports are tracebacks of failures that we explain, and may quote a key.
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", ".* on TypedDict class .* `ReadOnly`", module="pydantic")
    # These quote a model's words, unmasked.
    warnings.filterwarnings("ignore", "Pydantic serializer warnings", module="pydantic")
    return litellm
