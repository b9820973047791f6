"""An outside agent as a coder: its runs, their record, and what it is told."""
