"""The Params of the operations other than convolution and reorder."""
