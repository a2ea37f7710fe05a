// Filters over planes with few channels to a group. A job stages a box's input, as planes.h lays it out, and
// filters it for each of the group's features. A single plane with zeros around it may be read IN_PLACE instead.
#include "planes.h"

WORKER stencil(PARAMETERS) {
    const Args args = ARGS;
    FOR_EACH_JOB(job, &args) {
        Box box = box_at(&args, job);
        if (!IN_PLACE) stage_planes(&args, box.corner, box.rows, box.pixels, OWN(&args, patch));
        box.corner.f *= args.group_outputs;
        for (long f = 0; f < args.group_outputs; f += PLANE_FEATURES, box.corner.f += PLANE_FEATURES)
            convolve_plane(&args, OWN(&args, patch), box.corner, box.rows, box.pixels);
    }
}
