"""The Python API, which needs no database, server or configuration. Each name is imported on first use."""

lazy from classify.estimators.text_classifiers import CombinedClassifier, FormulaClassifier
lazy from review.notebook.label_issues import find_label_issues
lazy from review.notebook.result import LabelIssues
lazy from review.notebook.table import Table

__all__ = ["CombinedClassifier", "FormulaClassifier", "LabelIssues", "Table", "find_label_issues"]
