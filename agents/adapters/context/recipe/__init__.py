"""How a repository runs, by its `.daedalus.yml`, or else by its CI and Compose files."""
