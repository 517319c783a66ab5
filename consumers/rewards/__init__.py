"""Commissions, and each agent's performance in each agency."""
