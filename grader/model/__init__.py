"""The data that every other package passes around. Nothing here runs code or reads a submission."""
