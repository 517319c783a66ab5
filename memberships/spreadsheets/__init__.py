"""Files as agencies keep them: reading invitation lists and histories, and writing exports."""
