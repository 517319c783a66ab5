"""Sends events to other programs as webhooks, following the Standard Webhooks specification."""
