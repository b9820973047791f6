"""Greeting a program, and opening its session."""

from contextlib import suppress
from typing import Any, Protocol

from acp import AGENT_METHODS, PROTOCOL_VERSION, RequestError, schema
from pydantic import BaseModel

from agents.adapters.outside.connection import Misbehaved, Model
from agents.adapters.outside.launch import Launch
from agents.adapters.outside.programs import PROGRAMS, Program
from agents.text.cleaning import headline


class Ask(Protocol):
    """Sends a request, and waits for its answer."""

    def __call__(self, method: str, request: BaseModel, answer: type[Model]) -> Model: ...


class Opening:
    def __init__(self, ask: Ask, program: Program, launch: Launch) -> None:
        """The program is offered no files or terminal of ours: it works in its sandbox."""
        self._ask, self._launch = ask, launch
        greeting = schema.InitializeRequest(
            protocol_version=PROTOCOL_VERSION, client_capabilities=schema.ClientCapabilities()
        )
        answer = ask(AGENT_METHODS["initialize"], greeting, schema.InitializeResponse)
        if answer.protocol_version != PROTOCOL_VERSION:
            raise Misbehaved(
                f"speaks version {answer.protocol_version} of the protocol, "
                f"and Daedalus version {PROTOCOL_VERSION}"
            )
        self.program = _with_version(program, answer.agent_info)
        self._can = answer.agent_capabilities or schema.AgentCapabilities()
        self._fields: dict[str, Any] = {
            "cwd": launch.workspace,
            "mcp_servers": [],
            "field_meta": launch.meta,
        }

    @property
    def takes_images(self) -> bool:
        return bool(self._can.prompt_capabilities and self._can.prompt_capabilities.image)

    def offer_tools(self, name: str, url: str, key: str) -> None:
        if self._can.mcp_capabilities and self._can.mcp_capabilities.http:
            login = schema.HttpHeader(name="Authorization", value=f"Bearer {key}")
            self._fields["mcp_servers"] = [
                schema.HttpMcpServer(name=name, url=url, headers=[login])
            ]

    def new_session(self) -> str:
        """Returns its id."""
        request = schema.NewSessionRequest(**self._fields)
        answer = self._ask(AGENT_METHODS["session_new"], request, schema.NewSessionResponse)
        self._give_title(answer.session_id)
        self._set_mode(answer.session_id)
        return answer.session_id

    def load_session(self, session: str) -> str:
        request = schema.LoadSessionRequest(session_id=session, **self._fields)
        self._ask(AGENT_METHODS["session_load"], request, schema.LoadSessionResponse)
        self._set_mode(session)
        return session

    def _set_mode(self, session: str) -> None:
        if self._launch.mode:
            request = schema.SetSessionModeRequest(session_id=session, mode_id=self._launch.mode)
            with suppress(RequestError):  # Then it asks for each permission, and gets it.
                self._ask(AGENT_METHODS["session_set_mode"], request, schema.SetSessionModeResponse)

    def _give_title(self, session: str) -> None:
        """Or the program would pay for a model call to make one up."""
        if self._can.session_capabilities and self._can.session_capabilities.title:
            request = schema.SetSessionTitleRequest(session_id=session, title="Daedalus")
            with suppress(RequestError):
                self._ask(
                    AGENT_METHODS["session_set_title"], request, schema.SetSessionTitleResponse
                )


def _with_version(program: Program, info: schema.Implementation | None) -> str:
    version = headline(info.version, 40) if info else ""
    if not version:
        return f"{program.title} (version not stated)"
    if program.name in PROGRAMS and program.command[0] != program.name:  # An adapter's version.
        return f"{program.title} ({program.command[0]} {version})"
    return f"{program.title} {version}"
