// Visiting all of `extent` in vectors, on any device. selector_plugins.support.visits plans it.
//
// The lanes lie along x if ALONG_X, and else along the features. A visit has VECTORS vectors, and the last visit may
// overlap the one before. On a CPU a job is a box of `job_size`, and on a GPU a work-item makes one visit.
#include "tensor.h"
#if SIMT
#include "ranks.h"
#else
#include "jobs.h"
#endif

#if ALONG_X
#define LANE_AXIS x
#else
#define LANE_AXIS f
#endif

INLINE Run run_at(Axes at) { return ALONG_X ? pixels_from(at, 1, WIDTH) : features_from(at, WIDTH); }

// The start of one of a visit's vectors.
INLINE Axes vector_at(const Args* args, Axes visit, int v) {
    visit.LANE_AXIS = min(visit.LANE_AXIS, args->extent.LANE_AXIS - VECTORS * WIDTH) + v * WIDTH;
    return visit;
}

// The including kernel defines this.
INLINE void visit(const Args* args, Axes at);

#if SIMT
#define VISITOR WORK_GROUP

INLINE void visit_all(const Args* args) {
    Axes at = place_at(args, get_global_id(0), !ALONG_X);
    at.LANE_AXIS = (uint)at.LANE_AXIS * (VECTORS * WIDTH);
    if (at.b < args->extent.b) visit(args, at);
}
#else
#define VISITOR WORKER
#define ALONG(axis, step)                                                                                   \
    for (long axis = place.axis * size.axis, end = min(axis + size.axis, args->extent.axis); axis < end; \
         axis += step)

INLINE void visit_all(const Args* args) {
    FOR_EACH_JOB(job, args) {
        const Axes place = unravel(job, args->places), size = args->job_size;
#if ALONG_X
        ALONG(b, 1) ALONG(f, 1) ALONG(z, 1) ALONG(y, 1) ALONG(x, VECTORS * WIDTH) visit(args, (Axes){b, f, z, y, x});
#else
        ALONG(b, 1) ALONG(z, 1) ALONG(y, 1) ALONG(x, 1) ALONG(f, VECTORS * WIDTH) visit(args, (Axes){b, f, z, y, x});
#endif
    }
}
#endif
