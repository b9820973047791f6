import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import agents
from tests.support.model_server import drop_stream, hang, http_error, say

pytestmark = pytest.mark.slow

WORKER = """
import json, os, sys, threading, time
import psutil

environment = json.loads(sys.argv[1])
allowed, dialled = None, []

def audit(event, arguments):
    if event == "socket.getaddrinfo" and f"http://{arguments[0]}:{arguments[1]}" != allowed:
        dialled.append(arguments[0])
        raise OSError("not the server of this test")

sys.addaudithook(audit)
from agents.adapters import llm
from agents.faults import Cancelled

report = {"imported early": "litellm" in sys.modules}
llm.preload()
report["threads after preload"] = psutil.Process().num_threads()
report["read .env"] = "FROM_DOT_ENV" in os.environ
allowed = environment["OLLAMA_BASE_URL"]

def one_round():
    for model in ("openai/stand-in", "claude-stand-in", "ollama:stand-in"):
        for wish in ("answer", "fail", "drop", "hang"):
            end = time.monotonic() + (0.1 if wish == "hang" else 60)
            try:
                llm.complete(
                    model, [{"role": "user", "content": wish}], [], environment=environment,
                    cancelled=lambda: time.monotonic() > end, on_retry=stop,
                )
                report["answers"] = report.get("answers", 0) + 1
            except Cancelled:
                pass

def stop(sentence):
    raise Cancelled

def held():
    for thread in threading.enumerate():
        if thread.name == "model-call":
            thread.join(10)
    return threading.active_count(), psutil.Process().num_fds()

if os.fork() == 0:
    one_round()
    threads, descriptors = held()
    for _ in range(2):
        one_round()
    # litellm's small pools may still be filling; a leak would add one for each of 24 calls.
    report["leaks threads"] = held()[0] > threads + 4
    report["leaks sockets"] = held()[1] > descriptors
    print(json.dumps({**report, "dialled": dialled}), flush=True)
    os._exit(0)
os.wait()
"""


def test_a_preloaded_process_is_quiet_forks_and_leaks_nothing(server, tmp_path):
    answers = {
        "answer": say("Yes.").but(usage=(0, 0)),
        "fail": http_error(500),
        "drop": drop_stream(),
        "hang": hang(),
    }
    server.script = lambda request: answers[request.text]
    (tmp_path / ".env").write_text("FROM_DOT_ENV=1\n")
    result = subprocess.run(
        [sys.executable, "-c", WORKER, json.dumps(server.environment())],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(agents.__file__).parents[1])},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert result.stderr == ""
    assert json.loads(result.stdout) == {
        "imported early": False,
        "threads after preload": 1,
        "read .env": False,
        "answers": 9,
        "leaks threads": False,
        "leaks sockets": False,
        "dialled": [],
    }
