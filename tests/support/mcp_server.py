"""A small MCP server that can misbehave: as a script over stdio, or as `Tracker` over HTTP."""

import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "tracker-token-0123456789"
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [
    {"name": "create", "description": "Opens an issue.", "inputSchema": TEXT},
    {"name": "search", "inputSchema": TEXT, "annotations": {"readOnlyHint": True}},
]


def reply_to(message, tools, said):
    """`said` gives the text of a call's result."""
    method, given = message["method"], message.get("params") or {}
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "small", "version": "1"}}
        result = about | {"protocolVersion": given["protocolVersion"]}
    elif method == "tools/list":
        start = int(given.get("cursor", 0))
        more = {"nextCursor": str(start + 50)} if len(tools) > start + 50 else {}
        result = {"tools": tools[start : start + 50], **more}
    elif method == "tools/call" and given["arguments"].get("text") != "invalid":
        result = {"content": [{"type": "text", "text": said(given["name"], given["arguments"])}]}
    else:
        error = {"code": -32602, "message": "That will not do."}
        return json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": error})
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})


class Tracker(ThreadingHTTPServer):
    """Wants its token, and keeps each call. `meanwhile` runs before a call is answered."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.tools, self.calls, self.token = TOOLS, [], TOKEN
        self.meanwhile = lambda: None
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A client that hangs up is no error here."""

    def said(self, name, arguments):
        self.calls.append((name, arguments))
        self.meanwhile()
        if arguments.get("text") == "hang":
            self.closing.wait()
        if arguments.get("text") == "crash":
            raise ConnectionError
        if arguments.get("text") == "long":
            return f"{'-' * 3000} in the middle {'-' * 3000}"
        return "x" * 5_000_000 if arguments.get("text") == "flood" else f"Done with {self.token}."


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != f"Bearer {self.server.token}":
            self._answer(401, "")
        elif "id" not in message:
            self._answer(202, "")
        else:
            body = reply_to(message, self.server.tools, self.server.said)
            self._answer(200, body[:20] if '"garble"' in json.dumps(message) else body)

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *line):
        pass


def _said_in_sandbox(name, arguments):
    mood = arguments["text"]
    if mood == "crash":
        sys.exit("Out of ink.")
    if mood == "hang":
        time.sleep(600)
    if mood == "garble":
        print('{"jsonrpc": "2.0", "id": ', flush=True)
    while mood in ("flood", "chatter"):
        print("x" * 99_999, end="") if mood == "flood" else print("Still here.")
    if mood == "write":
        with open("made.txt", "w") as file:
            file.write("made")
    return "y" * 100_000 if mood == "long" else f"{mood} in {os.environ.get('PLACE')}"


if __name__ == "__main__":
    print("Welcome!", flush=True)
    for line in sys.stdin:
        if "id" in (message := json.loads(line)):
            print(reply_to(message, TOOLS, _said_in_sandbox), flush=True)
