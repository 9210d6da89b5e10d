"""Files, signals, processes and checkpoints."""
