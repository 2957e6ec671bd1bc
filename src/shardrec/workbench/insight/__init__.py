"""What a model and its data are like: importance, explanations, health and changes."""
