"""CSV dialects, and the parsing of long files in chunks."""
