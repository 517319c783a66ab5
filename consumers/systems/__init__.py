"""An agency's other systems, and who still has an account in each."""
