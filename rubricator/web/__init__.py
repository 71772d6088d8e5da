"""The HTTP layer shared by all apps: server, middleware, error views, template tags and charts."""
