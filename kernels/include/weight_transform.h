// Transforming a panel's weights for Winograd.
//
// A filter is cut into pieces of TAPS taps, and each piece of each channel counts as a channel of its own.
// A transformed panel is [chunk of CHUNK words][point][word][PANEL_WIDTH]: the order in which it is read.
// A spare word follows each point's, or all points would share a cache set while they are written.
// KEPT says what is packed: NOTHING, those POINTS, or just the TAPS, as [word][vector][tap].
#include "panel.h"
#include "transform.h"

#define KEEPS_NOTHING (KEPT == 0)
#define KEEPS_POINTS (KEPT == 1)
#define KEEPS_TAPS (KEPT == 2)

typedef struct {
    int z, y, x;     // where its window starts in the input, for the first output
    int taps[TAPS];  // their ranks in the filter; FILTER_TAPS where it has a zero
} Piece;

// Sums of magnitudes over a panel's channels, which only the guard needs.
typedef struct {
    vaccum taps[TILE_VECTORS][TAPS], points[TILE_VECTORS][POINTS];
} WeightSums;

INLINE global const Piece* pieces_of(const Args* args, long phase) {
    return (global const Piece*)args->pieces + phase * args->piece_count;
}

// The words of all the pieces.
INLINE long piece_depth(const Args* args) { return args->piece_count * panel_depth(args); }

// The vectors of a transformed panel that come before a chunk's first word, or in all if given the depth.
INLINE long transformed_offset(ulong word) { return (word + (word + CHUNK - 1) / CHUNK) * POINTS * TILE_VECTORS; }

// The vectors of a packed panel that come before a chunk's first word, or in all if given the depth.
INLINE long kept_offset(ulong word) { return KEEPS_TAPS ? word * TILE_VECTORS * TAPS : transformed_offset(word); }

INLINE void clear_weight_sums(WeightSums* sums) {
    NO_UNROLL for (int i = 0; i < TILE_VECTORS * (TAPS + POINTS); i++) ((vaccum*)sums)[i] = 0;
}

INLINE void transform_piece(const vaccum* filter, global const Piece* piece, long channel, global vword* to,
                            long point_pitch, vaccum* tap_sums, vaccum* point_sums) {
    vaccum taps[TAPS];
    UNROLL for (int tap = 0; tap < TAPS; tap++)
        taps[tap] = piece->taps[tap] < FILTER_TAPS ? filter[piece->taps[tap]] : 0;
    if (KEEPS_TAPS) UNROLL for (int tap = 0; tap < TAPS; tap++) put_weights(to + tap, channel, taps[tap]);
#define PUT_POINT(index, value) (KEEPS_TAPS ? (void)0 : put_weights(to + (index) * point_pitch, channel, value))
#if GUARDED
    UNROLL for (int tap = 0; tap < TAPS; tap++) tap_sums[tap] += fabs(taps[tap]);
#define KEEP_POINT(index, value) (PUT_POINT(index, value), point_sums[index] += fabs(value))
#else
#define KEEP_POINT PUT_POINT
#endif
    TRANSFORM_INTO(KEEPS_NOTHING, WEIGHTS, TAPS, taps, BLOCK_PITCH(TAPS, 1), POINTS, KEEP_POINT)
}

// Transforms each piece's words from `begin` to `end`. `to` is where the chunk with word `begin` starts.
NO_INLINE void transform_weights(const Args* given, long group, long phase, long panel, long begin, long end,
                                 global vword* to, WeightSums* sums) {
    RECEIVE_ARGS(given);
    const long end_channel = min(end * CHANNELS_PER_WORD, args->group_inputs);
    for (long first = begin * CHANNELS_PER_WORD; first < end_channel; first += WIDTH) {
        vaccum filters[TILE_VECTORS][WIDTH * FILTER_TAPS];
        NO_UNROLL for (int v = 0; v < TILE_VECTORS; v++)
            NO_UNROLL for (int i = 0; i < WIDTH * FILTER_TAPS; i += WIDTH)
                read_filters(args, group, panel * PANEL_WIDTH + v * WIDTH, first * FILTER_TAPS + i, filters[v] + i);
        for (long piece = 0; piece < args->piece_count; piece++)
            for (ulong c = first; c < min(first + WIDTH, end_channel); c++) {
                const ulong k = piece * panel_depth(args) + c / CHANNELS_PER_WORD, chunk = k - k % CHUNK;
                const long point_pitch = (min((ulong)CHUNK, piece_depth(args) - chunk) + 1) * TILE_VECTORS;
                global vword* words = to + transformed_offset(chunk - begin) + k % CHUNK * TILE_VECTORS;
                NO_UNROLL for (int v = 0; v < TILE_VECTORS; v++)
                    transform_piece(filters[v] + (c - first) * FILTER_TAPS, pieces_of(args, phase) + piece, c,
                                    KEEPS_TAPS ? to + (k * TILE_VECTORS + v) * TAPS : words + v, point_pitch,
                                    sums->taps[v], sums->points[v]);
            }
    }
}
