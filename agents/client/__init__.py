"""The commands that direct tasks from a terminal, on the server or far from it.

They speak to the API through a `Transport`, and load no Django, so that they start quickly.
"""

CLIENT_COMMANDS = {
    "task": "submit a task",
    "status": "show where a task stands, and the evidence of what waits",
    "logs": "print a task's timeline, or follow it",
    "answer": "answer a task's question, steer it, or follow it up",
    "stop": "stop a task",
    "diff": "show the diff of an approval",
    "approve": "approve a change, a plan or a set-up",
    "reject": "reject it, or request changes with --rework",
    "review": "check and review a branch or a pull request",
}
