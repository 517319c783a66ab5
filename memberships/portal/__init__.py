"""The pages that agents open on their phones."""
