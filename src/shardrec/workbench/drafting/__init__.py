"""`shardrec init`: a config drafted from a sample of the data."""
