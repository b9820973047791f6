"""Charts of what agents cost, how long they wait, and how their work is received."""
