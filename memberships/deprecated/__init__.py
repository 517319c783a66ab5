"""The old import paths of modules that have moved. Nothing in the product uses them.

`memberships.tokens` is this folder's `tokens.py`, and `memberships.operations.sign_in` is
`operations/sign_in.py`: each of the two packages has its folder here on its `__path__`.
"""
