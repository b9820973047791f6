"""Source code as tree-sitter reads it: what a file defines, and where it is malformed."""
