"""Reading and writing files as agencies keep them. It knows no table of the database."""
