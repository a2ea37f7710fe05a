// Packs weights as byte_filter.h has them. A job is one vector of features, and the last overlaps the one before.
#include "byte_filter.h"
#include "jobs.h"

WORKER pack_byte_filters(PARAMETERS) {
    const Args args = ARGS;
    FOR_EACH_JOB(vector, &args) {
        const long first = vector_start(vector * WIDTH, args.groups);
        Filter filter = {0};
        filter.passes = 1;
        NO_UNROLL for (int tap = 0; tap < FILTER_HEIGHT * FILTER_WIDTH; tap++) {
            const int y = tap / FILTER_WIDTH, x = tap % FILTER_WIDTH, byte = y + 4 * WORDS - FILTER_HEIGHT;
            vint rest = read_weights(&args, first, WIDTH, 0, (Axes){.y = y, .x = x});
            filter.sum += rest;
            for (int pass = 0; pass < MOST_PASSES && !ALL_LANES(rest == 0); pass++) {
                const vint term = clamp(rest, CHAR_MIN, CHAR_MAX);
                filter.words[pass][byte / 4][x] |= CONVERT(uint, term & 0xFF) << byte % 4 * 8;
                filter.passes = max(filter.passes, pass + 1), rest -= term;
            }
        }
        ((global Filter*)args.filters)[vector] = filter;
    }
}
