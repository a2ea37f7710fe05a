// Work on a CPU: one work-item for each core, each with its own scratch, taking jobs until none is left.
#include "vector.h"

#define WORKER kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(vreal))) void

// This worker's part of a scratch buffer.
#define OWN(args, buffer) ((args)->buffer + get_global_id(0) * (args)->buffer##_per_worker)

typedef struct {
    long next, end;
} Jobs;

#define FOR_EACH_JOB(job, args)                                                     \
    for (Jobs jobs = take_jobs(args); jobs.next < jobs.end; jobs = take_jobs(args)) \
        for (long job = jobs.next; job < jobs.end; job++)

// Jobs are taken in consecutive runs, so that a worker can fetch ahead and reuse its halo. Each round of
// runs shares out half of what is left, so that the last ones are short and the workers end together.
INLINE Jobs take_jobs(const Args* args) {
    const long workers = get_global_size(0), rounds = 64 - clz(args->jobs);
    for (;;) {
        const long run = atomic_inc(args->job_counter), round = run / workers, share = run % workers;
        if (round >= rounds) {
            // The last worker to run out leaves the counter at zero for the next launch.
            if (share == workers - 1) atomic_xchg(args->job_counter, 0);
            return (Jobs){0, 0};
        }
        const long left = args->jobs >> round, first = args->jobs - left, count = left - left / 2;
        const Jobs jobs = {first + count * share / workers, first + count * (share + 1) / workers};
        if (jobs.next < jobs.end) return jobs;
    }
}
