"""Tells people what happened: in the app always, and by e-mail and SMS."""
