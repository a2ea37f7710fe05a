// Lists of cache lines to fetch, a few at a time, while the multiplier is busy and memory would be idle.
#include "tensor.h"

#define CACHE_LINE 64

typedef struct {
    global const char* start;  // what the offsets are counted from
    global const long *next, *end;
    long per_step;
} FetchList;

// Lists, up to `limit`, the lines that hold some features of `count` pixels along x. Returns the list's new end.
INLINE global long* list_lines(Tensor t, Axes first, long step, long count, long features, global long* list,
                               global const long* limit) {
    if (t.unit_axis == NO_AXIS || IS_BLOCKED(t) || (ulong)first.z >= t.size.z || (ulong)first.y >= t.size.y) return list;
    const bool is_planar = t.unit_axis == AXIS_X, is_flat = !is_planar && t.pitch.x * step == features;
    const long runs = is_planar ? features : is_flat ? 1 : count, run_pitch = is_planar ? t.pitch.f : t.pitch.x * step;
    const long bytes = (is_planar ? count * step : is_flat ? count * features : features) * ELEMENT_BYTES(t);
    for (long run = 0, start = position(t, first) * ELEMENT_BYTES(t); run < runs; run++, start += run_pitch * ELEMENT_BYTES(t))
        for (long line = start - ((ulong)t.data + start) % CACHE_LINE; line < start + bytes && list < limit; line += CACHE_LINE)
            *list++ = line;
    return list;
}

INLINE FetchList fetch_list(global const char* start, global const long* list, global const long* end, long steps) {
    return (FetchList){start, list, end, divide_up(end - list, steps)};
}

INLINE void fetch_some(FetchList* list) {
    for (long i = 0; i < list->per_step && list->next < list->end; i++) __builtin_prefetch(list->start + *list->next++, 0, 2);
}
