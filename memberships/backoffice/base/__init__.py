"""What the pages are made of: the site, base classes, fields and components."""
