"""Configs: the schema, loading, editing, and the record of which fields were honoured."""
