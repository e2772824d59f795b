// Finds and decodes the usual calls in the text of a VCF. `readers/genotypes/gpu_vcf.py` launches these kernels, and
// defines MISSING and CERTAIN_PHRED.
//
// The kernels decide nothing that is doubtful: a record with any other kind of call is only flagged, and the host's
// parser reads it. The text starts on a 16-byte boundary, and at least 16 spare bytes follow its last newline.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned char u8;

#define WARP 32
#define WHOLE_WARP 0xFFFFFFFFu
#define BYTES_PER_THREAD 16
#define FIXED_COLUMNS 9

// Copies ranges of bytes. Each block of threads copies one.
extern "C" __global__ void copy_ranges(
    const u8* source, const i64* source_starts, const i64* lengths, u8* target, const i64* target_starts) {
    const u8* from = source + source_starts[blockIdx.x];
    u8* to = target + target_starts[blockIdx.x];
    for (i64 at = threadIdx.x; at < lengths[blockIdx.x]; at += blockDim.x) to[at] = from[at];
}

// Finds where each line's first sample starts. It is -1 for a line that is blank, a comment or too short.
extern "C" __global__ void find_samples(
    const u8* text, const i64* line_starts, const i64* line_ends, i64 lines, i64* sample_starts) {
    const i64 line = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (line >= lines) return;
    i64 at = line_starts[line];
    const bool is_record = text[at] > ' ' && text[at] != '#';
    int tabs = 0;
    while (at < line_ends[line] && tabs < FIXED_COLUMNS) tabs += text[at++] == '\t';
    sample_starts[line] = is_record && tabs == FIXED_COLUMNS ? at : -1;
}

__device__ inline bool column_ends(const u8* text, i64 at, i64 end) { return at >= end || text[at] == '\t'; }

__device__ inline bool field_ends(const u8* text, i64 at, i64 end) {
    return column_ends(text, at, end) || text[at] == ':';
}

// Returns the code of the genotype at text[at], or -1 unless it is 0/0, 0/1, 1/0, 1/1, ./. or ".", with / or |.
__device__ inline int usual_genotype(const u8* text, i64 at, i64 end) {
    const u8 first = text[at];
    if (first == '.' && field_ends(text, at + 1, end)) return MISSING;
    if (at + 3 > end || (text[at + 1] != '/' && text[at + 1] != '|') || !field_ends(text, at + 3, end)) return -1;
    const u8 second = text[at + 2];
    if (first == '.' && second == '.') return MISSING;
    if ((first != '0' && first != '1') || (second != '0' && second != '1')) return -1;
    return (first - '0') + (second - '0');
}

// Returns the GQ that follows so many fields of the column at text[at], or -1 unless it is one to three digits.
__device__ inline int usual_gq(const u8* text, i64 at, i64 end, int fields_before) {
    while (fields_before > 0 && !column_ends(text, at, end)) fields_before -= text[at++] == ':';
    int phred = 0;
    int digits = 0;
    for (; !field_ends(text, at, end); ++at, ++digits) {
        if (digits == 3 || text[at] < '0' || text[at] > '9') return -1;
        phred = 10 * phred + (text[at] - '0');
    }
    if (digits == 0) return -1;
    return phred < CERTAIN_PHRED ? phred : CERTAIN_PHRED;
}

// Returns a bit for each tab among the 16 aligned bytes from text[at] that lies in text[start:end].
__device__ inline unsigned find_tabs(const u8* text, i64 at, i64 start, i64 end) {
    if (at >= end) return 0;
    unsigned tabs = 0;
    for (int half = 0; half < 2; ++half) {
        const u64 word = ((const u64*)(text + at))[half];
        for (int byte = 0; byte < 8; ++byte) tabs |= (unsigned)((u8)(word >> 8 * byte) == '\t') << (8 * half + byte);
    }
    if (at < start) tabs &= ~0u << (start - at);
    if (at + BYTES_PER_THREAD > end) tabs &= (1u << (end - at)) - 1;
    return tabs;
}

// Decodes each record's calls into its row of `codes` and of `phreds`, and sets `is_usual` if all were usual.
//
// `gq_fields` has the number of fields before each record's GQ: 0 if its calls count as certain, and -1 if the record
// is for the host. A warp takes a record, 512 bytes at a time, and each thread decodes the calls that follow the tabs
// in its 16 bytes. A running sum of tabs across the warp tells it whose calls those are.
extern "C" __global__ void read_usual_calls(
    const u8* text, const i64* sample_starts, const i64* line_ends, const int* gq_fields, i64 records, i64 samples,
    u8* codes, u8* phreds, u8* is_usual) {
    const i64 record = ((i64)blockIdx.x * blockDim.x + threadIdx.x) / WARP;
    const int lane = threadIdx.x % WARP;
    if (record >= records || gq_fields[record] < 0) return;  // A warp's threads all return, or none does.

    const int gq_field = gq_fields[record];
    const i64 start = sample_starts[record] - 1;  // the tab before the first sample
    const i64 end = line_ends[record] - (text[line_ends[record] - 1] == '\r');
    i64 samples_passed = 0;
    bool all_usual = true;
    for (i64 stretch = start - start % BYTES_PER_THREAD; stretch < end; stretch += WARP * BYTES_PER_THREAD) {
        const i64 at = stretch + lane * BYTES_PER_THREAD;
        unsigned tabs = find_tabs(text, at, start, end);
        int tabs_so_far = __popc(tabs);  // in this thread's bytes, and then in those of all lower lanes too
        for (int distance = 1; distance < WARP; distance *= 2) {
            const int lower = __shfl_up_sync(WHOLE_WARP, tabs_so_far, distance);
            if (lane >= distance) tabs_so_far += lower;
        }
        i64 sample = samples_passed + tabs_so_far - __popc(tabs);
        samples_passed += __shfl_sync(WHOLE_WARP, tabs_so_far, WARP - 1);

        for (; tabs && sample < samples; tabs &= tabs - 1, ++sample) {
            const i64 column = at + __ffs(tabs);  // __ffs counts from 1, so this is the byte after the tab.
            const int code = usual_genotype(text, column, end);
            const int phred = gq_field > 0 && code != MISSING ? usual_gq(text, column, end, gq_field) : CERTAIN_PHRED;
            if (code < 0 || phred < 0) {
                all_usual = false;
            } else {
                codes[record * samples + sample] = code;
                phreds[record * samples + sample] = phred;
            }
        }
    }
    const bool whole_record_is_usual = __all_sync(WHOLE_WARP, all_usual);
    if (lane == 0) is_usual[record] = whole_record_is_usual && samples_passed == samples;
}
