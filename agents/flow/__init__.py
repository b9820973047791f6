"""The steps of a task and their order. Start reading at table.py and transitions.py."""
