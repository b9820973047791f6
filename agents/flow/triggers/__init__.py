"""What about a change deserves a person's special attention."""
