"""A fitted record as text, HTML and pictures."""
