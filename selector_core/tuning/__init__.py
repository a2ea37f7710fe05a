"""Measuring a problem's variants, and the file that remembers the winners."""
