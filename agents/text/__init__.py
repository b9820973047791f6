"""Text from outside: decoding, cleaning, masking, quoting and parsing it safely."""
