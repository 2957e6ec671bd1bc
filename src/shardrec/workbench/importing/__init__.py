"""Coming from EasyRec: importing its checkpoints, and holding the result to its predictions."""
