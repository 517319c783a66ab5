"""Leads, deals and fixations, as far as membership touches them."""
