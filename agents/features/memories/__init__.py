"""What earlier tasks learnt about a repository, told to later ones."""
