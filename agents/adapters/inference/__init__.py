"""What the gateway knows of the four protocols in which an outside agent asks for a reply.

A module for each says what a request may hold, how to read the provider's reply, and how to
translate for a provider that speaks another protocol. `requests.py` reads a program's request.
"""
