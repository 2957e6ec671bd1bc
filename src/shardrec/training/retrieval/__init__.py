"""Training and evaluating a model with a catalogue: WALS, two towers or SASRec."""
