"""The tool provider for `fabricate_tool`, `find_tools` and the fabrications themselves."""

from dataclasses import replace

from agents.features.fabrications import running
from agents.features.fabrications.definitions import checked_definition
from agents.features.fabrications.records import record_use
from agents.features.fabrications.toolbox import Toolbox
from agents.features.fabrications.tools import FABRICATE_TOOL, FIND_TOOLS, TOOLSMITH, Fabricated
from agents.harness.roles import Agent
from agents.harness.tool_provider import LOGGED_CHARACTERS, ToolCall, ToolProvider, ToolSession
from agents.harness.tools.tool import Tool
from agents.refusals import Refusal
from agents.text.cleaning import clipped

_NOTHING_BUILT = "You have no proved tool yet. Call fabricate_tool, or ask_human if you cannot."
_FIXED_TOOLS = {tool.name: tool for tool in (FABRICATE_TOOL, FIND_TOOLS)}


class FabricationProvider(ToolProvider):
    def __init__(self, session: ToolSession) -> None:
        super().__init__(session)
        self._toolbox = Toolbox(session.step, session.agent, session.conversation)

    def equip(self, agent: Agent) -> Agent:
        if not self._is_enabled:
            return agent
        tools = (*agent.working_tools, FABRICATE_TOOL, *self._toolbox.offered())
        if self.session.agent is TOOLSMITH and not self._toolbox.built():
            agent = replace(agent, closing=replace(agent.closing, check=lambda _: _NOTHING_BUILT))
        return replace(agent, working_tools=tools)

    def get(self, name: str) -> Tool | None:
        if not self._is_enabled:
            return None
        return _FIXED_TOOLS.get(name) or self._toolbox.usable().get(name)

    def execute(self, call: ToolCall) -> None:
        if isinstance(call.tool, Fabricated):
            self._run(call.tool, call)
        elif call.tool is FIND_TOOLS:
            self._find(call)
        else:
            self._build(call)

    @property
    def _is_enabled(self) -> bool:
        agent, step = self.session.agent, self.session.step
        return agent.takes_extra_tools and "fabrications" not in step.config.switched_off

    def _build(self, call: ToolCall) -> None:
        session, step, notice = self.session, self.session.step, ""
        try:
            definition = checked_definition(call.arguments, step.secrets)
            running.require_not_withdrawn(step, definition)
            notice = session.checkpoint_before(call, runs_code=True)
            proof = running.prove(step, session.env, definition, session.agent.name)
        except Refusal as refusal:
            session.store_result(call, f"{notice}Error: {refusal}", failed=True)
            return
        text = (
            f"{notice}{definition.name} is proved, and you can call it now. "
            "Other tasks get it once a maintainer approves it, which this one does not wait for."
        )
        with step.lease.write():
            built = running.keep(step, definition, proof, call.model)
            session.store_result(call, text, forged=built)

    def _find(self, call: ToolCall) -> None:
        found = self._toolbox.find(call.arguments["query"])
        listing = "\n".join(f"- {tool.name}: {tool.description}" for tool in found)
        text = f"You now have:\n{listing}" if found else "No tool has any of those words."
        self.session.store_result(call, text, found=[tool.name for tool in found])

    def _run(self, tool: Fabricated, call: ToolCall) -> None:
        session, step, env = self.session, self.session.step, self.session.env
        if problem := tool.problem_with(call.arguments):  # A new version may have other parameters.
            session.refuse(call.raw, problem)
            return
        notice = session.checkpoint_before(call, runs_code=True)
        with env.changing_files():
            outcome = running.call(step, env, tool, call.arguments, session.agent.name)
            text = f"{notice}{'Error: ' if outcome.failed else ''}{outcome.text}"
            with env.saving_files(), step.lease.write() as task:
                session.store_result(call, text, failed=outcome.failed)
                if outcome.is_use and tool.version_id and step.task.repository.policy.records_tools:
                    failure = outcome.text if outcome.failed else ""
                    failure = clipped(step.clean(failure), LOGGED_CHARACTERS)
                    record_use(task, tool.version_id, failure, objected=outcome.objected)
