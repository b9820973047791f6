"""Scripts that run as processes of their own. They import nothing from Daedalus."""
