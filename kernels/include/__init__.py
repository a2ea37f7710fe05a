"""The headers that any kernel may `#include` by name."""
