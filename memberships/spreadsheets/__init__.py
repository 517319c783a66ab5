"""Reading and writing the spreadsheets that agencies keep. This package uses no models."""
