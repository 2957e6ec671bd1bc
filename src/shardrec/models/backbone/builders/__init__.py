"""Each file has a dict `LAYERS`, from a `class_name` to the function that builds that layer."""
