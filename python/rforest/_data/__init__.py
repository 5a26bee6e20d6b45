"""Reads what users give: tables, labels, targets and weights. It knows nothing of trees."""
