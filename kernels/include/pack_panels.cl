// Packs weights into panels, as panel.h describes. A job is one panel.
#include "jobs.h"
#include "panel.h"

WORKER pack_panels(PARAMETERS) {
    const Args args = ARGS;
    const Axes filter = filter_size(&args);
    const long panel_vectors = filter.z * filter.y * filter.x * panel_depth(&args) * TILE_VECTORS;
    FOR_EACH_JOB(job, &args)
        pack_panel(&args, job / panels_per_group(&args), job % panels_per_group(&args),
                   args.panels + job * panel_vectors);
}
