// Tiles of planes in a GPU's local memory. selector_plugins.support.plane_tiles plans them.
//
// TILE_THREADS work-items compute TILE_ROWS x TILE_PIXELS outputs of FEATURES features of a group, and a work-group has
// PLANES such tiles. Their input is a patch of [PATCH_ROWS][PATCH_PITCH] vectors, of which PATCH_VECTORS to a row are
// filled. A row starts LEAD pixels early, at a multiple of WIDTH, so that whole vectors can be copied.
#include "placing.h"
#include "ranks.h"
#include "slide.h"

#define PATCH_LENGTH (PATCH_ROWS * PATCH_PITCH)

// The including kernel chooses the form in which pixels wait.
INLINE STAGED staged(vaccum pixels);

typedef struct {
    uint own, plane;  // this work-item's rank in its tile, and the tile's in the work-group
    Axes first;       // output
} Tile;

INLINE Tile own_tile(const Args* args) {
    Tile tile = {(uint)get_local_id(0) % TILE_THREADS, PLANES > 1 ? (uint)get_local_id(0) / TILE_THREADS : 0};
    const Axes at = place_at(args, (uint)get_group_id(0) * PLANES + tile.plane, GROUP_OUTPUTS > FEATURES);
    tile.first = (Axes){at.b, (uint)at.f * FEATURES, at.z, (uint)at.y * TILE_ROWS, (uint)at.x * TILE_PIXELS};
    return tile;
}

// `layer` counts a filter's planes, as [channel][z].
INLINE void stage_tile(const Args* args, Tile tile, uint layer, local STAGED* patch) {
    const Axes size = args->input.size, first = tile.first;
    const int channel = (uint)first.f / GROUP_OUTPUTS * GROUP_INPUTS + layer / FILTER_DEPTH;
    const int front = (int)first.z * (int)args->stride.z - (int)args->padding.z;
    const int z = source_of(front + (int)(layer % FILTER_DEPTH) * (int)args->dilation.z, size.z);
    const int top = (int)first.y * STRIDE_Y - (int)args->padding.y;
    const int left = (int)first.x * STRIDE_X - (int)args->padding.x - LEAD;
    Args moved = *args;
    moved.input = moved_by(args->input, short_position(args->input, (Axes){first.b, channel, z}));
    if (layer > 0) barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (uint done = 0; done < PATCH_ROWS * PATCH_VECTORS; done += TILE_THREADS) {
        const uint i = min(done + tile.own, PATCH_ROWS * PATCH_VECTORS - 1u);
        const int y = source_of(top + (int)(i / PATCH_VECTORS), size.y), x = left + i % PATCH_VECTORS * WIDTH;
        const bool has_row = first.b < size.b & (uint)z < (uint)size.z & (uint)y < (uint)size.y;
        Args row = moved;
        row.input = moved_by(moved.input, y * (int)args->input.pitch.y);
        accum lanes[WIDTH] = {0};
        if (HAS_WHOLE_VECTORS) {
            if (has_row & (uint)x < (uint)size.x) STORE(read_input(&row, pixels_from((Axes){.x = x}, 1, WIDTH)), lanes);
        } else {
            UNROLL for (int lane = 0; lane < WIDTH; lane++) {
                const int source = source_of(x + lane, size.x);
                if (has_row & (uint)source < (uint)size.x)
                    lanes[lane] = read_input(&row, element_at((Axes){.x = source})).s0;
            }
        }
        if (done + tile.own == i) patch[i + i / PATCH_VECTORS * (PATCH_PITCH - PATCH_VECTORS)] = staged(LOAD(lanes));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// The output that lies so many features, rows and pixels into a tile.
INLINE Axes within_tile(Tile tile, int f, int y, int x) {
    return (Axes){tile.first.b, (int)tile.first.f + f, tile.first.z, (int)tile.first.y + y, (int)tile.first.x + x};
}

INLINE Terms feature_terms(const Args* args, Tile tile, int f) {
    return load_terms(args, pixels_from((Axes){.f = (int)tile.first.f + f}, 1, WIDTH));
}

// Writes those of the WIDTH pixels from `at` that exist.
INLINE void write_pixels(const Args* args, Terms terms, Axes at, voperand sums) {
    const int width = (int)args->output.size.x - (int)at.x;
    const Args placed = placed_at(args, at);
    const Run run = pixels_from((Axes){.f = at.f}, 1, HAS_WHOLE_OUTPUTS ? WIDTH : width);
    if (!is_inside(at, args->output.size)) return;
    if (can_finish_operands(terms)) finish_operands(&placed, terms, run, sums);
    else finish(&placed, terms, run, CONVERT(SUM, sums));
}
