"""The root of the HTTP API. Each app's `api` package has the operations, which are thin layers over its services.

Operation ids, summaries, schema class names and the docstrings of handlers and schemas are part of the OpenAPI schema.
"""
