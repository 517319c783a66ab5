"""The Django admin site for agency managers and the platform operator.

It has no add, change, delete or history view. A list reads; a page calls one operation. `urls`
gives each its address, and `hooks` are where another context adds to a page.
"""
