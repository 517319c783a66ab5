"""Small helpers that know no table: phones, names, times, money and encryption."""
