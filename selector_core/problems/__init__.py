"""The Params of the operations that surround convolutions in a network."""
