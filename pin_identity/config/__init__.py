"""Reading the environment, for the settings."""
