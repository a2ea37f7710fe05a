// Transforms weights for winograd.cl. A job is one panel of one phase of one group. It fills its part of
// `transformed`, as weight_transform.h describes, and of `gains`, which is a Gains for each job.
#include "jobs.h"
#include "weight_transform.h"

WORKER winograd_weights(PARAMETERS) {
    const Args args = ARGS;
    const long panel_vectors = POINTS * args.piece_count * args.group_inputs * TILE_VECTORS;
    FOR_EACH_JOB(job, &args) {
        const Axes at = unravel(job, (Axes){1, 1, args.groups, args.phase_count, panels_per_group(&args)});
        WeightSums sums;
        Gains gains;
        clear_weight_sums(&sums);
        transform_weights(&args, at.z, at.y, at.x, 0, args.group_inputs, args.transformed + job * panel_vectors, &sums);
        measure_gains(&args, &sums, &gains);
        ((global Gains*)args.gains)[job] = gains;
    }
}
