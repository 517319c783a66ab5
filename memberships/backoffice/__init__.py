"""The Django admin site for agency managers and the platform operator.

It has no add, change, delete or history view. Lists are read-only, and each action page calls one
operation. `urls` holds the routes, and `hooks` the signals through which other apps add to a page.
"""
