"""What a service is, and the known ones. `context` reads them, and `sandbox` runs them."""
