"""Commands for training and for its results: formulas, suspects, reports and exports."""
