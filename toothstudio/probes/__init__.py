"""The doctor's trials. Each runs in a worker, and returns what it found or raises."""
