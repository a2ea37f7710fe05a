// What lies beyond the ends of an axis, by the PADDING_MODE.
enum { PAD_ZEROS, PAD_REFLECT, PAD_SYMMETRIC, PAD_REPLICATE, PAD_CIRCULAR };

// The index that stands for `index` on an axis of `size`, or -1 where the padding is zeros.
INLINE long source_index(long index, long size) {
    if ((ulong)index < (ulong)size) return index;
    if (PADDING_MODE == PAD_ZEROS) return -1;
    if (PADDING_MODE == PAD_REPLICATE || size == 1) return index < 0 ? 0 : size - 1;
    const long period = PADDING_MODE == PAD_CIRCULAR ? size : PADDING_MODE == PAD_REFLECT ? 2 * size - 2 : 2 * size;
    const long within = (index % period + period) % period;
    return within < size ? within : period - within - (PADDING_MODE == PAD_SYMMETRIC);
}
