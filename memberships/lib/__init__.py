"""Small helpers that use no models: phones, names, times, money and encryption."""
