"""A Hive table as an input."""
