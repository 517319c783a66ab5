"""Identity's part in a recovery after a restore. `pin_identity.recovery` calls these in order."""
