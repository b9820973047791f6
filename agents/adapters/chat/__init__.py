"""A conversation's messages: repairing replies, reading tool calls, and compaction."""
