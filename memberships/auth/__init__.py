"""Who is calling.

`codes` and `passwords` prove who a person is, `tokens` remember it, and `credentials` stand for
other services. `authentication` turns a request into an `access.Caller`, and `permissions`
say which callers a route admits.
"""
