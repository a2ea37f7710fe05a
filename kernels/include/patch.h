// Boxes of output pixels, and the patches of input that they read. selector_plugins.support.patch plans them.
//
// A patch lies in scratch as [b][z][y][x][channel]. Along an axis it is either one stretch of the input,
// or, where stride or dilation would leave most of that unused, a separate copy for each tap.
#include "rows.h"

typedef struct {
    Axes first, size;
} Box;

// The box with this rank. `f` counts whatever the kernel divides its features into.
INLINE Box box_at(const Args* args, long index) {
    const Axes at = unravel(index, args->boxes), box = args->box, whole = args->box_space;
    const Axes first = {at.b * box.b, at.f, at.z * box.z, at.y * box.y, at.x * box.x};
    const Axes size = {min(box.b, whole.b - first.b), 1, min(box.z, whole.z - first.z),
                       min(box.y, whole.y - first.y), min(box.x, whole.x - first.x)};
    return (Box){first, size};
}

// Where in the patch a box's pixel has its window.
INLINE long window_offset(const Args* args, long b, long z, long y, long x) {
    const Axes step = args->pixel_step, pitch = args->patch_pitch;
    return b * pitch.b + z * step.z * pitch.z + y * step.y * pitch.y + x * step.x * pitch.x;
}

#define STRETCH(axis) ((box.size.axis - 1) * args->pixel_step.axis + args->reach.axis + 1)
#define SOURCE(axis, copy, i)                                      \
    (box.first.axis * args->origin_step.axis + args->origin.axis + \
     (copy) * args->dilation.axis + (i) * args->source_step.axis)
#define TARGET(axis, copy, i) (((copy) * args->box.axis + (i)) * args->patch_pitch.axis)

INLINE void stage_patch(const Args* args, Box box, long first_channel, int channels, global operand* patch) {
    for (long b = 0; b < box.size.b; b++)
        for (long copy_z = 0; copy_z < args->copies.z; copy_z++)
            for (long z = 0; z < STRETCH(z); z++)
                for (long copy_y = 0; copy_y < args->copies.y; copy_y++)
                    for (long y = 0; y < STRETCH(y); y++)
                        for (long copy_x = 0; copy_x < args->copies.x; copy_x++) {
                            const Axes first = {box.first.b + b, first_channel, SOURCE(z, copy_z, z),
                                                SOURCE(y, copy_y, y), SOURCE(x, copy_x, 0)};
                            const long row = b * args->patch_pitch.b + TARGET(z, copy_z, z) + TARGET(y, copy_y, y);
                            stage_row(args, first, args->source_step.x, STRETCH(x), channels,
                                      patch + row + TARGET(x, copy_x, 0), args->patch_pitch.x);
                        }
}
