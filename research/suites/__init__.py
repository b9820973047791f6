"""Suites of tasks with hidden tests: reading, mining and scoring them. See docs/formats.md."""
