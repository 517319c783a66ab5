"""A manager's own sign-in, password and second factor."""
