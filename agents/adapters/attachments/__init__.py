"""Images and text files that people attach or agents look at: checking them, and keeping them."""
