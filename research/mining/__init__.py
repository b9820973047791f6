"""Suites that maintainers mine and evaluate from the pages."""
