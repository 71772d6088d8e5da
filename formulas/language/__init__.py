"""The formula language: syntax tree, parser, printer, evaluator and highlighter. Does not import Django."""
