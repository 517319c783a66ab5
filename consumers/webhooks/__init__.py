"""Calls other programs back with the events, as the Standard Webhooks specification says."""
