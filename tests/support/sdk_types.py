"""Checks a request that the stand-in got against the types of its provider's own SDK."""

import collections.abc
import functools
import types
import typing

import typing_extensions

from tests.support.model_wires.gemini import camel


def check_with_sdk(request):
    """Raises if the SDK has no way to say what was sent."""
    body = request.body
    if request.wire == "responses":
        from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

        _require(_without_optional_ids(body), ResponseCreateParamsStreaming)
    elif request.wire == "openai":
        from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

        # OpenRouter takes the fields of its own that litellm adds.
        added = {"usage"} if request.path.startswith("/api/") else set()
        _require({key: body[key] for key in body.keys() - added}, CompletionCreateParamsStreaming)
    elif request.wire in ("anthropic", "invoke"):
        from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming

        # The clouds take the model from the path, and the version from the body.
        own = {name: body[name] for name in body.keys() - {"anthropic_version", "anthropic_beta"}}
        _require({"model": request.model, "stream": True, **own}, MessageCreateParamsStreaming)
    elif request.wire == "converse":
        _check_converse(request)
    elif request.wire == "gemini":
        _check_gemini(camel(body))
    else:
        from ollama._types import ChatRequest

        ChatRequest.model_validate(body)


def _without_optional_ids(body):
    """The SDK has a type for a message of the model's only with the id that OpenAI gave it. The
    API takes one without, as Codex sends it."""

    def completed(item):
        if item.get("role") != "assistant" or isinstance(item["content"], str):
            return item
        content = [{"annotations": [], **part} for part in item["content"]]
        return {"id": "msg", "status": "completed", **item, "content": content}

    return body | {"input": [completed(item) for item in body["input"]]}


@functools.cache
def _converse_shape():
    import botocore.session

    service = botocore.session.get_session().get_service_model("bedrock-runtime")
    return service.operation_model("ConverseStream").input_shape


def _check_converse(request):
    from botocore.validate import validate_parameters

    validate_parameters({"modelId": request.model, **request.body}, _converse_shape())


def _check_gemini(body):
    from google.genai import types as google

    kinds = {
        "contents": google.Content,
        "systemInstruction": google.Content,
        "tools": google.Tool,
        "toolConfig": google.ToolConfig,
        "generationConfig": google.GenerationConfig,
    }
    for name, value in body.items():
        for each in value if isinstance(value, list) else [value]:
            kinds[name].model_validate(each)


def _require(value, kind):
    if problem := _problem(value, kind, "body"):
        raise AssertionError(problem)


_hints = functools.cache(typing_extensions.get_type_hints)


def _problem(value, kind, path):
    """Pydantic would let unknown fields pass, and put off checking what is typed as Iterable."""
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if kind in (object, typing.Any):
        return None
    if isinstance(kind, typing_extensions.TypeAliasType):
        return _problem(value, kind.__value__, path)
    if origin in (typing.Union, types.UnionType):
        problems = [_problem(value, option, path) for option in inner]
        return max(problems, key=lambda text: text.count(".")) if all(problems) else None
    if origin in (typing.Literal, typing_extensions.Literal):
        return None if value in inner else f"{path} is {value!r}"
    if typing_extensions.is_typeddict(kind):
        return _problem_with_fields(value, kind, path)
    if origin in (dict, collections.abc.Mapping):
        return None if isinstance(value, dict) else f"{path} is no object"
    if origin is not None:  # Each of the SDKs' other generic types is a list on the wire.
        if not isinstance(value, list):
            return f"{path} is no list"
        problems = (_problem(item, inner[0], f"{path}.{at}") for at, item in enumerate(value))
        return next(filter(None, problems), None)
    fits = isinstance(value, int | float if kind is float else kind)
    return None if fits else f"{path} is {value!r}"


def _problem_with_fields(value, kind, path):
    if not isinstance(value, dict):
        return f"{path} is no object"
    fields, marked = _hints(kind), _hints(kind, include_extras=True)
    required = {n for n, hint in marked.items() if typing.get_origin(hint) is typing.Required}
    if odd := (value.keys() - fields.keys()) | (required - value.keys()):
        return f"{path} has or lacks {sorted(odd)}"
    problems = (_problem(item, fields[name], f"{path}.{name}") for name, item in value.items())
    return next(filter(None, problems), None)
