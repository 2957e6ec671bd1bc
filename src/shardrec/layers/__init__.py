"""Plain modules that know nothing of configs. Weights have TensorFlow's layout and names."""
