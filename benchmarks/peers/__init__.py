"""The peers. They are installed apart from the product's dependencies."""
