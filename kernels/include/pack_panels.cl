// Packs weights into panels, as panel.h describes. A job is one panel.
#include "jobs.h"
#include "panel.h"

WORKER pack_panels(PARAMETERS) {
    const Args args = ARGS;
    FOR_EACH_JOB(job, &args)
        pack_panel(&args, job / panels_per_group(&args), job % panels_per_group(&args),
                   args.panels + job * args.panel_vectors);
}
