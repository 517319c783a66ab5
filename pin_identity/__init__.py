"""Wiring only: settings, routes, health, and the local stack behind `dev`."""
