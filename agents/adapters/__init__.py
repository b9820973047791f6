"""One package for each outside system or format. None of them imports Django."""
