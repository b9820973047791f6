# Where an isolated command sees its workspace, and so the path that models read in tracebacks.
WORKSPACE_IN_SANDBOX = "/sandbox/workspace"
# Where a coder leaves images for the person at the gate. It is never committed.
PROOF_FOLDER = ".daedalus-proof"
