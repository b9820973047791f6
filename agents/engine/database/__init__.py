"""The database as a whole: its format version, migrating it, and copying it to another."""
