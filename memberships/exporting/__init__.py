"""What each exported file holds, and the job that writes it."""
