"""The training loop, dense optimizers, schedules and evaluation."""
