// Tiles of planes in a GPU's local memory. selector_plugins.support.plane_tiles plans them.
//
// TILE_THREADS work-items compute TILE_ROWS x TILE_PIXELS outputs of FEATURES features of a group, and a work-group has
// GROUP_TILES such tiles. Their input is a patch of [PATCH_ROWS][PATCH_PITCH] vectors, of which PATCH_VECTORS to a row
// are filled. A row starts LEAD pixels early, at a multiple of WIDTH, so that whole vectors can be copied.
#include "plain_sum.h"
#include "ranks.h"
#include "stored.h"

#define PATCH_LENGTH (PATCH_ROWS * PATCH_PITCH)
// A work-item keeps to its columns as it stages, so that it works out their places only once.
#define COLUMNS_AT_ONCE (PATCH_VECTORS < TILE_THREADS ? PATCH_VECTORS : TILE_THREADS)
#define ROWS_AT_ONCE (TILE_THREADS / COLUMNS_AT_ONCE)
#define COLUMN_ROUNDS ((PATCH_VECTORS - 1) / COLUMNS_AT_ONCE + 1)
#define ROW_ROUNDS ((PATCH_ROWS - 1) / ROWS_AT_ONCE + 1)

// The including kernel chooses the form in which pixels wait.
INLINE void stage_pixels(const Args* args, PACKED pixels, local PATCH_TYPE* to);

typedef struct {
    uint own, plane;  // this work-item's rank in its tile, and the tile's in the work-group
    Axes first;       // output
} Tile;

INLINE Tile own_tile(const Args* args) {
    Tile tile = {(uint)get_local_id(0) % TILE_THREADS, GROUP_TILES > 1 ? (uint)get_local_id(0) / TILE_THREADS : 0};
    const Axes at = place_at(args, (uint)get_group_id(0) * GROUP_TILES + tile.plane, GROUP_OUTPUTS > FEATURES);
    tile.first = (Axes){at.b, (uint)at.f * FEATURES, at.z, (uint)at.y * TILE_ROWS, (uint)at.x * TILE_PIXELS};
    return tile;
}

// WIDTH pixels from `x`, any of which may be padding.
INLINE PACKED load_row_vector(const Args* args, Tensor row, int x, bool has_row) {
    const uint width = row.size.x;
    if (HAS_WHOLE_VECTORS)
        return load_stored(args, row, pixels_from((Axes){.x = x}, 1, WIDTH), has_row & (uint)x < width);
#define PIXEL(i) source_of(x + i, width)
#define LOAD_LANE(i) \
    UNPACK(load_stored(args, row, element_at((Axes){.x = PIXEL(i)}), has_row & (uint)PIXEL(i) < width)).s0
    return PACK((VECTOR(STORED))(EACH_LANE(LOAD_LANE)));
}

// `layer` counts a filter's planes, as [channel][z].
INLINE void stage_tile(const Args* args, Tile tile, uint layer, local PATCH_TYPE* patch) {
    const Axes size = args->input.size, first = tile.first;
    const int channel = (uint)first.f / GROUP_OUTPUTS * GROUP_INPUTS + layer / FILTER_DEPTH;
    const int front = (int)first.z * (int)args->stride.z - (int)args->padding.z;
    const int z = source_of(front + (int)(layer % FILTER_DEPTH) * (int)args->dilation.z, size.z);
    const int top = (int)first.y * STRIDE_Y - (int)args->padding.y;
    const int left = (int)first.x * STRIDE_X - (int)args->padding.x - LEAD;
    const Tensor plane = moved_by(args->input, short_position(args->input, (Axes){first.b, channel, z}));
    const bool has_plane = first.b < size.b & (uint)z < (uint)size.z;
    const uint own_row = tile.own / COLUMNS_AT_ONCE, own_column = tile.own % COLUMNS_AT_ONCE;
#define FOR_EACH_OWN_VECTOR                                                                         \
    UNROLL for (uint i = 0, column = own_column; i < COLUMN_ROUNDS; i++, column += COLUMNS_AT_ONCE) \
        UNROLL for (uint j = 0, row = own_row; j < ROW_ROUNDS; j++, row += ROWS_AT_ONCE)
#define IS_OWN (own_row < ROWS_AT_ONCE & row < PATCH_ROWS & column < PATCH_VECTORS)
    PACKED pixels[COLUMN_ROUNDS][ROW_ROUNDS];
    FOR_EACH_OWN_VECTOR {
        const int y = source_of(top + (int)row, size.y);
        pixels[i][j] = load_row_vector(args, moved_by(plane, y * (int)plane.pitch.y), left + column * WIDTH,
                                   IS_OWN & has_plane & (uint)y < (uint)size.y);
    }
    if (layer > 0) barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_OWN_VECTOR if (IS_OWN) stage_pixels(args, pixels[i][j], patch + row * PATCH_PITCH + column);
    barrier(CLK_LOCAL_MEM_FENCE);
}

// The output that lies so many features, rows and pixels into a tile.
INLINE Axes within_tile(Tile tile, int f, int y, int x) {
    return (Axes){tile.first.b, (int)tile.first.f + f, tile.first.z, (int)tile.first.y + y, (int)tile.first.x + x};
}

INLINE Terms feature_terms(const Args* args, Tile tile, int f) {
    return load_terms(args, pixels_from((Axes){.f = (int)tile.first.f + f}, 1, WIDTH));
}

// Both write those of the WIDTH pixels from `at` that exist. The first needs `can_finish_operands`.
INLINE void write_pixels(const Args* args, Terms terms, Axes at, voperand sums) {
    const int width = (int)args->output.size.x - (int)at.x;
    const Args placed = placed_at(args, at);
    const Run run = pixels_from((Axes){.f = at.f}, 1, HAS_WHOLE_OUTPUTS ? WIDTH : width);
    if (is_inside(at, args->output.size)) finish_operands(&placed, terms, run, sums);
}

INLINE void write_by_definition(const Args* args, Axes at) {
    NO_UNROLL for (int lane = 0; lane < WIDTH && is_inside(at, args->output.size); lane++, at.x++)
        write_output(args, element_at(at), plain_sum(args, at));
}
