"""`shardrec check`: a config, its data, and a dry run on made-up rows."""
