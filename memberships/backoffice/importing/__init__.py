"""The import page: upload or paste, check the columns, preview, confirm, and the result."""
