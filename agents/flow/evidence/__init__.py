"""Runs the real commands on fresh exports, and compares. Exit codes decide; no model is asked."""
