// The warps that feed tensor_core.cl's: one brings in weights, and PATCH_WARPS bring in patches.
//
// Each kind goes round a ring of slots in local memory. A slot of weights is one batch, as tensor_core_weights.cl
// leaves it; if there is a slot for each batch, they stay. A slot of a patch is one slab: [pixel][PIXEL_PIECES].
#include "local_patch.h"
#include "split.h"

#define PATCH_WARPS 3
#define WARP_PIXELS (PATCH_PIXELS / PATCH_WARPS)  // each has its own part of the patch
#define LANE_PIXELS ((WARP_PIXELS + 31) / 32)
// float32 is split once it has arrived, and meanwhile later slabs are copied. All else is ready as it arrives.
#define SLABS_UNSPLIT (PARTS == 1 || !COPY_BYTES ? 0 : PATCH_SLOTS > 4 ? 2 : PATCH_SLOTS - 2)
#define PATCH_SIGNALS (PATCH_WARPS * (PARTS == 1 && COPY_BYTES ? 33 : 1))

// Data moves in pieces of 16 bytes.
#define PIECE_CHANNELS (16 / (int)sizeof(STORED))
#define SLAB_PIECES (SLAB_CHUNKS * PARTS)  // of a pixel
#define PART_PIECES (BLOCK_FEATURES * 2)   // of a step's weights
#define BATCH_PIECES (BATCH_STEPS * PARTS * PART_PIECES)
#define SLAB_BATCHES (ENTRIES / 2 / BATCH_STEPS)

typedef struct {
    Signal filled, emptied;
} Gate;

typedef struct {
    uint4 weights[WEIGHT_SLOTS][BATCH_PIECES], patches[PATCH_SLOTS][PATCH_PIXELS * PIXEL_PIECES];
    Gate of_weights[WEIGHT_SLOTS], of_patches[PATCH_SLOTS];
    int offsets[ENTRIES];
} Rings;

// A work-group's jobs differ only in their boxes.
#define FOR_EACH_JOB(rank, args) \
    NO_UNROLL for (uint rank = get_group_id(0); rank < (uint)(args)->jobs; rank += get_num_groups(0))

// Of one job, counting each pass.
INLINE uint job_slabs(const Args* args) {
#if HAS_ZERO_POINTS
    return *args->passes * (uint)args->slabs;
#else
    return args->slabs;
#endif
}

INLINE bool weights_stay(const Args* args) { return job_slabs(args) * SLAB_BATCHES <= WEIGHT_SLOTS; }

INLINE void feed_weights(const Args* args, global const uint4* panel, local Rings* rings) {
    const uint batches = job_slabs(args) * SLAB_BATCHES;
    uint count = 0;
    FOR_EACH_JOB(rank, args) {
        NO_UNROLL for (uint batch = 0; batch < batches; batch++, count++) {
            local Gate* gate = rings->of_weights + count % WEIGHT_SLOTS;
            await_signal(&gate->emptied, count / WEIGHT_SLOTS - 1);
            copy_and_signal(rings->weights[count % WEIGHT_SLOTS], panel + batch * BATCH_PIECES, BATCH_PIECES,
                            &gate->filled);
        }
        if (weights_stay(args)) break;
    }
    commit_copies();
    await_copies(0);
}

// `count` channels of one pixel, where they are not adjacent or not aligned.
INLINE uint4 gather_piece(const Args* args, int source, uint channel, int count) {
    global const STORED* pixel = (global const STORED*)args->input.data + source;
    uint words[4] = {0};
    UNROLL for (int i = 0; i < GATHERED_CHANNELS; i++) {
        uint value = (STORED)input_zero_point(args);
        if (source != NOWHERE & i < count) value = pixel[(int)FEATURE_POSITION(args->input, channel + i)];
        words[i * sizeof(STORED) / 4] |= value << i * 8 * sizeof(STORED) % 32;
    }
    return (uint4)(words[0], words[1], words[2], words[3]);
}

#define FOR_EACH_LANE_PIXEL(i) \
    UNROLL for (uint i = 0; i < LANE_PIXELS; i++) if (32 * i + 32 <= WARP_PIXELS || 32 * i + LANE < WARP_PIXELS)

// Neighbouring work-items take neighbouring pixels. `count` of the bundle's channels are left from `channel` on.
INLINE void gather_slab(const Args* args, const int* sources, uint channel, int count, local uint4* patch) {
    UNROLL_GATHERING for (int piece = 0; piece < SLAB_PIECES; piece++) {
        uint4 pieces[LANE_PIXELS];
        UNROLL for (uint i = 0; i < LANE_PIXELS; i++)
            pieces[i] =
                gather_piece(args, sources[i], channel + piece * PIECE_CHANNELS, count - piece * PIECE_CHANNELS);
        FOR_EACH_LANE_PIXEL(i) patch[(32 * i + LANE) * PIXEL_PIECES + piece] = pieces[i];
    }
}

// Neighbouring work-items share one pixel. A move is as many bytes as one copy can take, or else a piece.
#define MOVE_BYTES (COPY_BYTES ? COPY_BYTES : 16)
#define PIXEL_MOVES (16 * SLAB_PIECES / MOVE_BYTES)
#define MOVES_AT_ONCE (PIXEL_MOVES < 32 ? PIXEL_MOVES : 32)

INLINE void start_move(const Args* args, int source, uint channel, int count, local uchar* to) {
    global const STORED* from = (global const STORED*)args->input.data + (int)FEATURE_POSITION(args->input, channel);
    const int bytes = COPIES_END_SHORT ? min(count * (int)sizeof(STORED), MOVE_BYTES) : MOVE_BYTES;
    if (!COPY_BYTES) *(local uint4*)to = gather_piece(args, source, channel, count);
    else if (!HAS_ZERO_POINTS || source != NOWHERE)
        copy_async(to, from + source, MOVE_BYTES, source == NOWHERE | count <= 0 ? 0 : bytes);
    else UNROLL for (int i = 0; i < COPY_BYTES / 4; i++)
        ((local uint*)to)[i] = (input_zero_point(args) & 0xFF) * 0x01010101u;
}

INLINE void start_slab(const Args* args, const int* sources, uint channel, int count, local uint4* patch) {
    const uint together = 32 / MOVES_AT_ONCE, first = LANE / MOVES_AT_ONCE;
    NO_UNROLL for (uint moves_done = 0; moves_done < PIXEL_MOVES; moves_done += 32) {
        const uint move = moves_done + LANE % MOVES_AT_ONCE, skipped = move * (MOVE_BYTES / sizeof(STORED));
        UNROLL for (uint i = 0; i < LANE_PIXELS; i++) {
            const uint pixels = WARP_PIXELS - 32 * i < 32 ? WARP_PIXELS - 32 * i : 32;
            _Pragma("unroll 8") for (uint done = 0; done < pixels; done += together) {
                const int source = from_lane(sources[i], done + first);
                if (first >= together || done + first >= pixels || move >= PIXEL_MOVES) continue;
                local uchar* pixel = (local uchar*)(patch + (32 * i + done + first) * PIXEL_PIECES);
                start_move(args, source, channel + skipped, count - skipped, pixel + move * MOVE_BYTES);
            }
        }
    }
}

// Each chunk of eight floats first becomes a piece of high parts and a piece of low parts.
INLINE void deliver_slab(local Rings* rings, uint slot, uint first_pixel) {
    if (PARTS > 1) {
        synchronize_warp();
        _Pragma("unroll 2") for (uint i = LANE; i < WARP_PIXELS * SLAB_CHUNKS; i += 32) {
            local uint4* chunk =
                rings->patches[slot] + (first_pixel + i % WARP_PIXELS) * PIXEL_PIECES + i / WARP_PIXELS * 2;
            const float4 a = as_float4(chunk[0]), b = as_float4(chunk[1]);
            const uint8 parts =
                (uint8)(split_pair(a.s0, a.s1), split_pair(a.s2, a.s3), split_pair(b.s0, b.s1), split_pair(b.s2, b.s3));
            chunk[0] = parts.even, chunk[1] = parts.odd;
        }
    }
    if (PARTS == 1 && COPY_BYTES) signal_after_copies(&rings->of_patches[slot].filled);
    signal_as_warp(&rings->of_patches[slot].filled);
}

INLINE void feed_patches(const Args* args, uint warp, local Rings* rings) {
    const uint first_pixel = warp * WARP_PIXELS, slabs = job_slabs(args);
    uint count = 0;
    FOR_EACH_JOB(rank, args) {
        const Job job = job_at(args, rank);
        int sources[LANE_PIXELS];
        UNROLL for (uint i = 0; i < LANE_PIXELS; i++)
            sources[i] = patch_source(args, job, first_pixel + min(32 * i + LANE, WARP_PIXELS - 1u));
        NO_UNROLL for (uint slab = 0, within = 0; slab < slabs; slab++, count++) {
            const uint slot = count % PATCH_SLOTS, channel = job.bundle * (uint)args->bundle_inputs + within;
            local uint4* patch = rings->patches[slot] + first_pixel * PIXEL_PIECES;
            await_signal(&rings->of_patches[slot].emptied, count / PATCH_SLOTS - 1);
            if (TAKES_PIXELS_APART) start_slab(args, sources, channel, args->bundle_inputs - within, patch);
            else gather_slab(args, sources, channel, args->bundle_inputs - within, patch);
            within += SLAB_PIECES * PIECE_CHANNELS;
            if (within >= args->bundle_inputs) within = 0;  // for the next pass
            commit_copies();
            if (count == 0) load_offsets(args, job, 32 * warp + LANE, 32 * PATCH_WARPS, rings->offsets);
            if (PARTS > 1) await_copies(SLABS_UNSPLIT);
            if (count >= SLABS_UNSPLIT) deliver_slab(rings, (count - SLABS_UNSPLIT) % PATCH_SLOTS, first_pixel);
        }
    }
    await_copies(0);
    NO_UNROLL for (uint left = min(count, (uint)SLABS_UNSPLIT); left > 0; left--)
        deliver_slab(rings, (count - left) % PATCH_SLOTS, first_pixel);
}
