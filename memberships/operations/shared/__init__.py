"""The parts that the business steps share. None is a step of its own."""
