"""An agency's settings, keys and log, and the check after a restore."""
