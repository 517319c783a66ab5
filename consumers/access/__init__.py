"""The rights that the catalog, the chessboard and the gateway ask about."""
