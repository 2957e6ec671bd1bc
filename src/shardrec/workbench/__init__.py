"""What a person does around training: draft, check, import, tune, compare, explain and report."""
