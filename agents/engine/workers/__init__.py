"""The processes that run steps, and what cleans up after their crashes."""
