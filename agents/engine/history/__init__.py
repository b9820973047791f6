"""The writes that keep a task's history. Callers hold the task's lock."""
