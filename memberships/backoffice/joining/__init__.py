"""Invitations, join links, requests and reinstatements."""
