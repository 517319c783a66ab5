"""Tracks who is in each process's chat. The messages themselves are kept by another service."""
