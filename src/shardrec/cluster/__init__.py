"""The processes of one run, and what they say to each other."""
