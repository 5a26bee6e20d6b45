"""Everything that imports scikit-learn. It does so only when scikit-learn calls, or the user asks to convert."""
