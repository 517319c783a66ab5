"""The REST API. A handler calls one operation or query, and renders what it returns."""
