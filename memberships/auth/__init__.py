"""Who is calling.

`codes` and `passwords` prove who a person is, `tokens` remember it, and `credentials` stand for
other services. `authentication` turns a request into one of the `principals`, and `permissions`
say which of them a route admits.
"""
