"""Tasks at a gate, as rows alone: for tests of pages, where running a task would add nothing."""

from agents.models import Approval, Task
from agents.rules.cursor import Cursor
from agents.rules.flow import Phase, StepName
from tests.support.rows import a_repository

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


def waiting_task(user, repository="calc", phase=Phase.WAITING_FOR_APPROVAL, **fields):
    return Task.objects.create(
        repository=a_repository(repository),
        submitter=user,
        text="Name the total",
        phase=phase,
        stored_cursor=Cursor(StepName.GATE).dump(),
        **fields,
    )


def asking_task(user, question="Which name?", **fields):
    return waiting_task(user, phase=Phase.WAITING_FOR_INPUT, question=question, **fields)


def pending(user, repository="calc", **fields):
    usual = {"type": "commit", "title": "Name it", "diff": PATCH, "message": "feat: name it"}
    approval = Approval(task=waiting_task(user, repository), **usual | fields)
    approval.digest = approval.expected_digest()
    approval.save()
    return approval
