// Packs weights for a sliding filter, as [block of WIDTH features][channel][line][tap along the line].
// A line is the taps along the axis that slides: y if SLIDES_ALONG_Y, else x. A job is one block, and the last
// overlaps the one before. With PAIRS_LINES, the first `paired_terms` weights take the rest as their second shorts.
#include "jobs.h"
#include "weights.h"

WORKER pack_lines(PARAMETERS) {
    const Args args = ARGS;
    const Axes filter = filter_size(&args);
    const long taps = filter.z * filter.y * filter.x, features = args.groups * args.group_outputs;
    FOR_EACH_JOB(block, &args) {
        const long first = vector_start(block * WIDTH, features);
        global OPERAND* to = args.lines + block * WIDTH * args.group_inputs * taps;
        for (long channel = 0; channel < args.group_inputs; channel++)
            for (long z = 0; z < filter.z; z++)
                for (long line = 0; line < (SLIDES_ALONG_Y ? filter.x : filter.y); line++)
                    for (long i = 0; i < (SLIDES_ALONG_Y ? filter.y : filter.x); i++, to += WIDTH) {
                        const Axes tap = {0, 0, z, SLIDES_ALONG_Y ? i : line, SLIDES_ALONG_Y ? line : i};
                        STORE(CONVERT(OPERAND, read_weights(&args, first, features - first, channel, tap)), to);
                    }
#if PAIRS_LINES
        const long terms = args.group_inputs * taps, paired = args.paired_terms;
        to -= terms * WIDTH;
        for (long i = 0; i < paired; i++, to += WIDTH)
            STORE(LOAD(to) & 0xFFFF | (i + paired < terms ? LOAD(to + paired * WIDTH) << 16 : 0), to);
#endif
    }
}
