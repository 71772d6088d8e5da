"""Thesauri: file readers, the concept hierarchy and concept matching. Does not import Django."""
