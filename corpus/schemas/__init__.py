"""Dataclasses stored in JSON columns, with their serializers. They import no models."""
