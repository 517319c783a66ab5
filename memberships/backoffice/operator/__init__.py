"""The platform operator's pages of agencies and users."""
