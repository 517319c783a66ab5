"""The release net. Each numbered folder holds what one release stored, answered and offered."""
