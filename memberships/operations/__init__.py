"""Every write, one file per business step.

A step locks, checks everything, and then writes the change, its audit entry and its events in one
transaction. `atomic`, `standing`, `transitions`, `handover` and `locks` are the parts that steps
share. Steps that prove who someone is, or issue them a secret, are in `memberships.auth`.
"""
