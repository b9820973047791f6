"""A scripted model for real coding agents, which runs beside them in their network namespace.

`python terminal_model.py FOLDER COMMAND...` serves on loopback for as long as the command runs.
FOLDER/turns.json lists the replies still to give, each a list of [tool, arguments] calls. When
none is left, the model says that it is done. A subagent has subagent-turns.json. Requests are
appended to FOLDER/requests.jsonl.

For benchmarks, FOLDER/reply-seconds delays each reply, and FOLDER/run.json gets the command's time
and all of its calls, side calls included.
"""

import json
import signal
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8080
SHELL_TOOLS = ("Bash", "exec_command", "exec", "run_shell_command", "bash")
MAIN_TASK, SUBAGENT_TASK = "Tidy up", "Do the delegated part"
DONE = "All done."
FILES_LOCK = threading.Lock()  # An agent and its subagent may ask at the same moment.


def messages_events(calls):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": "scripted"}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    blocks = [
        (
            {"type": "tool_use", "id": new_id("toolu"), "name": tool, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
        )
        for tool, arguments in calls
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": DONE})]
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": "tool_use" if calls else "end_turn"}
    yield {"type": "message_delta", "delta": delta, "usage": usage}
    yield {"type": "message_stop"}


def responses_events(calls):
    response = {"id": new_id("resp")}
    yield {"type": "response.created", "response": response}
    items = [
        {"call_id": new_id("call"), "name": tool.rpartition(".")[2]}
        | ({"namespace": tool.partition(".")[0]} if "." in tool else {})
        | (
            {"type": "custom_tool_call", "input": arguments}
            if isinstance(arguments, str)
            else {"type": "function_call", "arguments": json.dumps(arguments)}
        )
        for tool, arguments in calls
    ]
    words = [{"type": "output_text", "text": DONE}]
    for item in items or [{"type": "message", "role": "assistant", "content": words}]:
        yield {"type": "response.output_item.done", "item": item | {"id": new_id("item")}}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def gemini_events(calls):
    parts = [{"functionCall": {"name": tool, "args": arguments}} for tool, arguments in calls]
    content = {"role": "model", "parts": parts or [{"text": DONE}]}
    yield {"candidates": [{"content": content, "finishReason": "STOP"}]}


def chat_events(calls):
    functions = [{"name": tool, "arguments": json.dumps(arguments)} for tool, arguments in calls]
    tool_calls = [
        {"index": index, "id": new_id("call"), "type": "function", "function": function}
        for index, function in enumerate(functions)
    ]
    delta = {"tool_calls": tool_calls} if calls else {"content": DONE}
    yield {"choices": [{"index": 0, "delta": delta | {"role": "assistant"}}]}
    reason = "tool_calls" if calls else "stop"
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}


ROUTES = {
    "/v1/messages": messages_events,
    "/v1/responses": responses_events,
    ":streamGenerateContent": gemini_events,
    "/v1/chat/completions": chat_events,
}


def new_id(kind):
    return f"{kind}_{uuid.uuid4().hex}"


def is_from_subagent(body):
    """It was told the subagent's task, and did not hand that task out itself."""
    conversation = json.dumps([body.get(name) for name in ("messages", "input", "contents")])
    return SUBAGENT_TASK in conversation and MAIN_TASK not in conversation


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        events = next((ROUTES[end] for end in ROUTES if path.endswith(end)), None)
        if not events:
            self.send_error(404)
            return
        with FILES_LOCK:
            calls = self.next_turn(body)
        asked = time.time()
        time.sleep(self.server.reply_seconds)
        self.server.calls.append({"body": body, "asked": asked, "answered": time.time()})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(calls):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def next_turn(self, body):
        offered = json.dumps([part.get("tools") for part in [body, *body.get("input", [])]])
        if not any(f'"name": "{tool}"' in offered for tool in SHELL_TOOLS):
            return []  # A side call, such as for the session's title.
        folder = self.server.folder
        with (folder / "requests.jsonl").open("a") as file:
            print(json.dumps(body), file=file)
        file = folder / ("subagent-turns.json" if is_from_subagent(body) else "turns.json")
        turns = json.loads(file.read_text())
        file.write_text(json.dumps(turns[1:]))
        return turns[0] if turns else []

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    server.folder, server.calls = Path(sys.argv[1]), []
    pace = server.folder / "reply-seconds"
    server.reply_seconds = float(pace.read_text()) if pace.exists() else 0
    threading.Thread(target=server.serve_forever, daemon=True).start()
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is meant for the command.
    began = time.time()
    exit_code = subprocess.call(sys.argv[2:])
    if pace.exists():
        run = {"seconds": time.time() - began, "calls": server.calls}
        (server.folder / "run.json").write_text(json.dumps(run))
    sys.exit(exit_code)
