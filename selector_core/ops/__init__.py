"""The array interface: from arrays to Params, and from a chosen plan back to arrays."""
