"""The analyzer's version, in a module of its own because every command reads it and the analyzer is slow to import."""

# Increment it when any text would get other tokens, lemmas or keys. Collections are then reindexed.
ANALYZER_VERSION = 2
