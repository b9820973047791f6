class FileProblem(Exception):
    """The operation changed nothing. The message tells the model what to do instead."""
