"""A transactional outbox that keeps each key's order. It knows no domain."""
