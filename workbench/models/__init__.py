"""What a stored model is, its torch module and its heat maps."""
