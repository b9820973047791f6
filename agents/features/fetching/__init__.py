"""`fetch_url`: coders read documentation from the hosts that their repository lists."""
