# Where an isolated command sees its workspace, and so the path that models read in tracebacks.
WORKSPACE_IN_SANDBOX = "/sandbox/workspace"
