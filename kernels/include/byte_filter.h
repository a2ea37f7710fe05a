// The packed weights of WIDTH features, for byte_words.h. A column of the filter ends with the last byte of its WORDS.
// A weight less its zero point may be 255, so it is a sum of signed bytes, with a pass for each.
#include "weights.h"

#define WORDS ((FILTER_HEIGHT + 3) / 4)
#define FOR_EACH_WORD(k, x) UNROLL for (int k = 0; k < WORDS; k++) UNROLL for (int x = 0; x < FILTER_WIDTH; x++)

typedef VECTOR(uint) vword;

typedef struct {
    vword words[MOST_PASSES][WORDS][FILTER_WIDTH];
    vint sum, passes;  // the latter is the same in each lane
} Filter;
