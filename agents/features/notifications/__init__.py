"""Mail and webhooks that tell people when a task needs them."""
