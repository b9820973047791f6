"""The stand-in model's wire formats, and the paths at which the providers offer them.

A stream is a pair: the events up to the last content, and those that end it.
"""

import re
from urllib.parse import unquote

from tests.support.model_wires.anthropic import AnthropicWire
from tests.support.model_wires.bedrock import ConverseWire, InvokeChatWire, InvokeWire
from tests.support.model_wires.chat import ChatWire
from tests.support.model_wires.common import Refused, check_history
from tests.support.model_wires.gemini import GeminiWire
from tests.support.model_wires.ollama import OllamaWire
from tests.support.model_wires.responses import ResponsesWire

__all__ = ["Refused", "check_history", "wire_at"]

_VERTEX = r"/v1(?:beta1)?/projects/[\w-]+/locations/[\w-]+"
_MODEL = r"(?P<model>[^/]+)"
_ROUTES = {
    rf"(?:/api|/openai)?/v1/chat/completions|/openai/deployments/{_MODEL}/chat/completions": (
        ChatWire()
    ),
    rf"{_VERTEX}/endpoints/openapi/chat/completions": ChatWire(),
    rf"{_VERTEX}/publishers/mistralai/models/{_MODEL}:streamRawPredict": ChatWire(),
    rf"(?:/v1|/openai|/openai/v1|{_VERTEX}/publishers/meta/v1)/responses": ResponsesWire(),
    r"(?:/anthropic)?/v1/messages": AnthropicWire(),
    rf"{_VERTEX}/publishers/anthropic/models/{_MODEL}:streamRawPredict": AnthropicWire(),
    rf"(?:/v1beta|/v1alpha|{_VERTEX}/publishers/google)/models/{_MODEL}:\w+": GeminiWire(),
    rf"/model/{_MODEL}/converse(?:-stream)?": ConverseWire(),
    r"/model/(?P<model>moonshot[^/]+)/invoke-with-response-stream": InvokeChatWire(),
    rf"/model/{_MODEL}/invoke-with-response-stream": InvokeWire(),
    r"/api/chat": OllamaWire(),
}


def wire_at(path, host=""):
    """The wire, and the model if the path names one. No wire if nothing is offered there."""
    if path == "/chat/completions" and host.endswith(".azure.com"):  # Other makers' models there.
        path = "/v1/chat/completions"
    for pattern, wire in _ROUTES.items():
        if found := re.fullmatch(pattern, path):
            return wire, unquote(found.groupdict().get("model") or "")
    return None, ""
