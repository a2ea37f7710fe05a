// Transforms weights for winograd.cl. A job is one panel of one phase of one group. It fills its part of
// `kept`, as weight_transform.h describes, and for floats its Gains in `gains`.
#include "jobs.h"
#include "weight_transform.h"
#if GUARDED
#include "gains.h"
#endif

WORKER winograd_weights(PARAMETERS) {
    const Args args = ARGS;
    FOR_EACH_JOB(job, &args) {
        const Axes at = unravel(job, (Axes){1, 1, args.groups, args.phase_count, panels_per_group(&args)});
        global vword* to = args.kept + job * kept_offset(piece_depth(&args));
        WeightSums sums;
        clear_weight_sums(&sums);
        transform_weights(&args, at.z, at.y, at.x, 0, panel_depth(&args), to, &sums);
#if GUARDED
        ((global Gains*)args.gains)[job] = measure_gains(&args, &sums);
#endif
    }
}
