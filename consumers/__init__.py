"""The machinery that applies each event once, and the contexts that it feeds."""
