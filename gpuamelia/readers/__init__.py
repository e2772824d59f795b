"""Files to nouns, one module a format. No statistics."""
