"""One HTML page about a run, two runs or a search."""
