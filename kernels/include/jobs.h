// Work on a CPU: one work-item for each core, each with its own scratch, taking jobs until none is left.
#include "vector.h"

#define WORKER kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(vreal))) void

// This worker's part of a scratch buffer.
#define OWN(args, buffer) ((args)->buffer + get_global_id(0) * (args)->buffer##_per_worker)

#define FOR_EACH_JOB(job, args) for (long job; (job = next_job(args)) >= 0;)

INLINE long next_job(const Args* args) {
    const long job = atomic_inc(args->job_counter);
    if (job < args->jobs) return job;
    // The last worker to run out of jobs leaves the counter at zero for the next launch.
    if (job == args->jobs + get_global_size(0) - 1) *args->job_counter = 0;
    return -1;
}
