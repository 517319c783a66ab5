"""Leads, deals and fixations, modelled only as far as memberships affect them."""
