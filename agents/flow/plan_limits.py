"""What a plan's items are made of, and how many there may be."""

ITEM_FIELDS = ("description", "acceptance", "verify")
MOST_ITEMS = 30
LONGEST_FIELD = 20_000
