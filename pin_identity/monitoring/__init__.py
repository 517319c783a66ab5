"""The probes and the metrics."""
