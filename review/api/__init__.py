"""API operations for training, formulas, suspects, decisions and exports."""
