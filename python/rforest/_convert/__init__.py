"""To and from scikit-learn, which is imported only when the user asks for a conversion."""
