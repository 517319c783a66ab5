"""Every write, one file per business step. Nothing else changes identity's state.

A step locks, checks everything, and then writes the change, its audit row and its events in one
transaction. `standing`, `transitions`, `handover` and `locks` are the parts that steps share.
"""
