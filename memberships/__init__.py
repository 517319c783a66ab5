"""The identity context: who works in which agency, and with what rights."""
