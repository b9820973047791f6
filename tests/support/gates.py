"""Tasks at a gate, as rows alone: for tests of pages, where running a task would add nothing."""

from agents.flow.cursor import Cursor
from agents.flow.table import Phase, StepName
from tests.support.rows import a_task

PATCH = """\
diff --git a/calc.py b/calc.py
index 1111111..2222222 100644
--- a/calc.py
+++ b/calc.py
@@ -1,2 +1,3 @@
 def add(a, b):
-    return a + b
+    total = a + b
+    return total
"""


def new_file(path, lines):
    head = f"diff --git a/{path} b/{path}\nnew file mode 100644\n@@ -0,0 +1,{len(lines)} @@\n"
    return head + "".join(f"+{line}\n" for line in lines)


def asking_task(user, question="Which name?", repository="calc"):
    return _task(user, Phase.WAITING_FOR_INPUT, repository, question=question)


def pending(user, repository="calc", **fields):
    usual = {"type": "commit", "title": "Name it", "diff": PATCH, "message": "feat: name it"}
    approval = _task(user, Phase.WAITING_FOR_APPROVAL, repository).approvals.get()
    vars(approval).update(usual | fields)
    approval.digest = approval.expected_digest()
    approval.save()
    return approval


def _task(user, phase, repository, **fields):
    at_the_gate = Cursor(StepName.GATE).dump()
    return a_task(user, phase, "Name the total", repository, stored_cursor=at_the_gate, **fields)
