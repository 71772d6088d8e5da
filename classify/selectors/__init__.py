"""Read-only queries: predictions, explanations and the arrays that runs and measurements store."""
