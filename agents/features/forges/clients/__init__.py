"""One package for each forge in `forge_hosts.FORGES`, named as its key there.

Such a package defines `PLUGIN`, a `base.ForgePlugin`. The rest of the feature reaches it only
through `registry`.
"""
