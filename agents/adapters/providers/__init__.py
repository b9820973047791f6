"""What is known of models and their providers, without importing litellm."""
