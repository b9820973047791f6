"""What a repository is made of and how it is tested, found by reading it and running nothing."""
