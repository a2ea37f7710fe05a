// All that a convolution kernel needs: read_padded, read_weights and write_output.
#include "epilogue.h"
#include "input.h"
