// The values of a copy between two types. Integers do not pass through `real`, which cannot hold them all.
#include "tensor.h"

#if BOTH_INTEGER
typedef vint values_t;
#define read_values read_ints
#define write_values write_ints
#else
typedef vreal values_t;
#define read_values read_reals
#define write_values write_reals
#endif
