"""Tools that agents and people write, which a maintainer approves for the team."""
