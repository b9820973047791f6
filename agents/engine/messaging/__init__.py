"""The queue of steps, and wake-ups between processes."""
