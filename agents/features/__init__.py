"""One package for each optional feature. The core imports none of them."""
