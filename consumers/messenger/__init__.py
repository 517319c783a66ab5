"""Who is in each process's chat. Messages themselves are another service's."""
