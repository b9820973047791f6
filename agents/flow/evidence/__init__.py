"""Runs the repository's commands before and after a change, and compares. No model is asked."""
