// Transposing WIDTH vectors in registers, or just a few.
#include "vector.h"

// A round swaps the off-diagonal blocks of `size` lanes between two vectors.
#define LOW_LANE(size, lane) ((lane & size) ? WIDTH + lane - size : lane)
#define HIGH_LANE(size, lane) ((lane & size) ? WIDTH + lane : (lane + size) % WIDTH)
#define LOW_1(lane) LOW_LANE(1, lane)
#define LOW_2(lane) LOW_LANE(2, lane)
#define LOW_4(lane) LOW_LANE(4, lane)
#define LOW_8(lane) LOW_LANE(8, lane)
#define HIGH_1(lane) HIGH_LANE(1, lane)
#define HIGH_2(lane) HIGH_LANE(2, lane)
#define HIGH_4(lane) HIGH_LANE(4, lane)
#define HIGH_8(lane) HIGH_LANE(8, lane)

#define LOW_BLOCKS(size, a, b) __builtin_shufflevector(a, b, EACH_LANE(LOW_##size))
#define HIGH_BLOCKS(size, a, b) __builtin_shufflevector(a, b, EACH_LANE(HIGH_##size))

#define SWAP_BLOCKS(size, count, rows)                                     \
    UNROLL for (int i = 0; i + size < count; i++) {                        \
        if (i & size) continue;                                            \
        const __typeof__(rows[0]) upper = rows[i], lower = rows[i + size]; \
        rows[i] = LOW_BLOCKS(size, upper, lower);                          \
        rows[i + size] = HIGH_BLOCKS(size, upper, lower);                  \
    }

#define TRANSPOSE(rows) \
    SWAP_BLOCKS(1, WIDTH, rows) SWAP_BLOCKS(2, WIDTH, rows) SWAP_BLOCKS(4, WIDTH, rows) SWAP_BLOCKS(8, WIDTH, rows)
// Each square of four lanes in four vectors.
#define TRANSPOSE_FOURS(rows) SWAP_BLOCKS(1, 4, rows) SWAP_BLOCKS(2, 4, rows)

// Afterwards the `count` vectors hold, in order, each one's first lane, each one's second, and so on.
#define INTERLEAVE(type, count, rows)                                                              \
    {                                                                                              \
        type lanes[count][WIDTH], mixed[count * WIDTH];                                            \
        UNROLL for (int row = 0; row < count; row++) STORE(rows[row], lanes[row]);                 \
        UNROLL for (int n = 0; n < count * WIDTH; n++) mixed[n] = lanes[n % count][n / count];     \
        UNROLL for (int row = 0; row < count; row++) rows[row] = LOAD(mixed + row * WIDTH);        \
    }

#define FOLD_BLOCKS(size, rows, combine)                    \
    UNROLL for (int i = 0; i + size < WIDTH; i += 2 * size) \
        rows[i] = combine(LOW_BLOCKS(size, rows[i], rows[i + size]), HIGH_BLOCKS(size, rows[i], rows[i + size]));

// Leaves in lane i of rows[0] what `combine` makes of all the lanes of rows[i].
#define REDUCE_ROWS(rows, combine)                              \
    FOLD_BLOCKS(1, rows, combine) FOLD_BLOCKS(2, rows, combine) \
    FOLD_BLOCKS(4, rows, combine) FOLD_BLOCKS(8, rows, combine)
