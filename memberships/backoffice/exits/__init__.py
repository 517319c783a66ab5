"""Terminating, naming successors, and following an exit."""
