"""`make chaos`: real processes under load and faults, and then a count of the damage."""
