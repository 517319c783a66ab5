"""Wiring only: settings, routes, health, and the local stack behind `dev`."""

__version__ = "1.0.0"
