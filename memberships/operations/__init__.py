"""The business steps, in a file for each subject. `shared` has the parts that they have in common.

A step locks, checks everything, and then writes the change, its audit entry and its events in one
transaction. Steps that prove who someone is, or issue them a secret, are in `memberships.auth`.
"""
