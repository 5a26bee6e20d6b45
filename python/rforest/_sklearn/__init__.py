"""All that imports scikit-learn, and only when scikit-learn calls or the user asks for a conversion."""
