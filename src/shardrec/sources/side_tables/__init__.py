"""Users' and items' attributes, joined to rows by a key."""
