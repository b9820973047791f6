"""A map of a commit's files and symbols, of bounded size, with those that a task needs first."""
