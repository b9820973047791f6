"""A small coding agent on the protocol's own library, which does whatever its model calls for.

Its tools are a shell, a plan, the tools of its MCP server, and the ways in which a program fails.
"""

import asyncio
import json
import os
import subprocess
import sys
import urllib.request

import acp
from acp import schema

TOOLS = ("sh", "plan", "mcp", "misbehave")


def post(url, key, body):
    headers = {
        "Authorization": f"Bearer {key}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    with urllib.request.urlopen(
        urllib.request.Request(url, json.dumps(body).encode(), headers)
    ) as response:
        return json.load(response)


class Agent:
    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        return schema.InitializeResponse(
            protocol_version=protocol_version,
            agent_info=schema.Implementation(name="small", version="1.2.3"),
            agent_capabilities=schema.AgentCapabilities(
                mcp_capabilities=schema.McpCapabilities(http=True),
                prompt_capabilities=schema.PromptCapabilities(image=True),
            ),
        )

    async def new_session(self, mcp_servers, **_):
        (self.server,) = mcp_servers
        return schema.NewSessionResponse(session_id="one")

    async def prompt(self, prompt, **_):
        said = (getattr(block, "text", None) or f"[{block.mime_type}]" for block in prompt)
        messages = [{"role": "user", "content": "\n".join(said)}]
        tools = [{"type": "function", "function": {"name": name}} for name in TOOLS]
        while True:
            body = {"model": os.environ["DAEDALUS_AGENT_MODEL"], "messages": messages}
            url, key = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]
            answer = post(f"{url}/chat/completions", key, body | {"tools": tools})
            messages.append(reply := answer["choices"][0]["message"])
            for letter in reply.get("content") or "":  # So that any secret is cut in pieces.
                await self.tell(
                    schema.AgentMessageChunk(content=schema.TextContentBlock(text=letter))
                )
            if not reply.get("tool_calls"):
                return schema.PromptResponse(stop_reason="end_turn")
            for call in reply["tool_calls"]:
                tool = getattr(self, call["function"]["name"])
                result = await tool(call["id"], **json.loads(call["function"]["arguments"]))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})

    async def tell(self, update):
        await self.client.session_update(session_id="one", update=update)

    async def sh(self, call, command, asks=False):
        named = {"tool_call_id": call, "name": "sh", "raw_input": {"command": command}}
        await self.tell(schema.ToolCallStart(title=command, kind="execute", **named))
        if asks:
            options = [
                schema.PermissionOption(option_id=kind, name=kind, kind=kind)
                for kind in ("reject_once", "allow_once")
            ]
            answer = await self.client.request_permission(
                session_id="one", tool_call=schema.ToolCallUpdate(**named), options=options
            )
            assert answer.outcome.option_id == "allow_once"
        done = subprocess.run(command, shell=True, capture_output=True, text=True, input="")
        status, output = "failed" if done.returncode else "completed", done.stdout + done.stderr
        await self.tell(
            schema.ToolCallProgress(tool_call_id=call, status=status, raw_output=output)
        )
        return output or "Done."

    async def plan(self, call, steps):
        entries = [schema.PlanEntry(content=s, priority="high", status="pending") for s in steps]
        await self.tell(schema.AgentPlanUpdate(entries=entries))
        return "Noted."

    async def mcp(self, call, name, arguments):
        await self.tell(schema.ToolCallStart(tool_call_id=call, title=f"{self.server.name}_{name}"))
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        key = self.server.headers[0].value.removeprefix("Bearer ")
        answer = post(
            self.server.url, key, request | {"params": {"name": name, "arguments": arguments}}
        )
        await self.tell(schema.ToolCallProgress(tool_call_id=call, status="completed"))
        return answer["result"]["content"][0]["text"]

    async def misbehave(self, call, how):
        with open("half-done.txt", "w") as file:
            file.write("half")
        if how == "crash":
            print("Segmentation fault, nearly", file=sys.stderr, flush=True)
            os._exit(3)
        if how == "error":
            raise acp.RequestError(-32000, "Please log in")
        update = {"sessionUpdate": "tool_call", "title": "No id"}
        message = {"jsonrpc": "2.0", "method": "session/update", "params": {"update": update}}
        lines = {
            "hang": "",
            "nonsense": "Welcome to the agent!\n",
            "invalid": json.dumps(message) + "\n",
            "flood": "x" * 40_000_000,
        }
        os.set_blocking(1, True)
        with open(1, "w", closefd=False) as output:
            output.write(lines[how])
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(acp.run_agent(Agent()))
