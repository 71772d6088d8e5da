"""`rubricator.find_label_issues` and its result. It imports no Django."""
