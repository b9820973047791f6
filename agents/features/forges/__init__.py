"""GitHub and GitLab: issues, pull requests, reviews and their webhooks."""
