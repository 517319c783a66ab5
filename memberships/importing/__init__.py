"""Bringing an agency's or a platform's lists in: reading, comparing and applying them."""
