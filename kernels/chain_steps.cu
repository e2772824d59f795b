// The twin of gpuamelia/refine/chain_steps.py, and of two steps of gpuamelia/engine/numba_reduction.py. They keep a
// gene's score up to date while the chain moves its particles. The chain itself is printed from its Python.
//
// lanes.cu comes before this file. So do the statistic's functions, which gpuamelia/engine/cuda_source.py prints for
// one lane in each thread.

// A gene's sums, and then its running maxima.
struct GeneState {
    double values[SUMS + PEAKS][1];
    INLINE Lanes operator[](index_t k) const { return values[k][0]; }
};

struct CarrierSums {
    double values[CARRIER_SUMS][1];
};

template <typename Arrays>
INLINE GeneState start_gene(const Arrays& arrays, index_t gene) {
    GeneState state;
    for (int k = 0; k < SUMS + PEAKS; ++k) state.values[k][0] = k < SUMS ? arrays.base[gene][k] : -INFINITE;
    return state;
}

template <typename Arrays>
INLINE CarrierSums sum_carriers(const Arrays& arrays, index_t row, const Array<label_t, 2>& draws, index_t word) {
    CarrierSums sums = {};
    for (int k = 0; k < CARRIER_SUMS; ++k) {
        const index_t list = row * CARRIER_SUMS + k;
        for (const index_t entry : range(arrays.entry_offsets[list], arrays.entry_offsets[list + 1])) {
            const auto labels = draws[arrays.person[entry]];
#if BINARY
            if (has_this_lane(labels[word])) sums.values[k][0] += arrays.weight[entry];
#else
            sums.values[k][0] += arrays.weight[entry] * labels[word * 32 + this_lane()];
#endif
        }
    }
    return sums;
}

// Stores a row's carrier sums and its terms, and returns the terms.
template <typename Arrays, typename Work>
INLINE GeneState store_row(const Arrays& arrays, const Work& work, index_t row, const CarrierSums& sums) {
    GeneState of_row = {};
    terms(of_row.values, sums.values, arrays.row_constants[row].data, arrays.table.data, 0);
    for (int k = 0; k < CARRIER_SUMS; ++k) store(work.rows[row], k, sums.values[k][0]);
    for (int k = 0; k < SUMS; ++k) store(work.rows[row], CARRIER_SUMS + k, of_row[k]);
    return of_row;
}

template <typename Arrays, typename Work>
INLINE void set_row(const Arrays& arrays, const Work& work, index_t row, const CarrierSums& sums) {
    const auto segment = work.segments[work.segment[row]];
    const GeneState of_row = store_row(arrays, work, row, sums);
    for (int k = 0; k < SUMS; ++k) store(segment, k, load(segment, k) + of_row[k]);
}

template <typename Arrays, typename Work, typename Links>
INLINE void shift_row(
    const Arrays& arrays, const Work& work, const Links& links, index_t link, Lanes change, index_t slot) {
    const index_t row = links.row[link];
    const auto segment = work.segments[work.segment[row]];
    const auto saved = work.saved[slot];
    work.saved_row.set(slot, row);
    for (int k = 0; k < CARRIER_SUMS + SUMS; ++k) store(saved, k, load(work.rows[row], k));
    for (int k = 0; k < SUMS; ++k) store(saved, CARRIER_SUMS + SUMS + k, load(segment, k));

    CarrierSums sums;
    for (int k = 0; k < CARRIER_SUMS; ++k) sums.values[k][0] = (load(saved, k) + change * links.weight[link][k]).value;
    const GeneState of_row = store_row(arrays, work, row, sums);
    for (int k = 0; k < SUMS; ++k) store(segment, k, load(segment, k) + (of_row[k] - load(saved, CARRIER_SUMS + k)));
}

template <typename Work>
INLINE void restore_row(const Work& work, index_t slot, mask_t accepted) {
    if (has_this_lane(accepted)) return;
    const index_t row = work.saved_row[slot];
    const auto saved = work.saved[slot];
    for (int k = 0; k < CARRIER_SUMS + SUMS; ++k) store(work.rows[row], k, load(saved, k));
    for (int k = 0; k < SUMS; ++k) store(work.segments[work.segment[row]], k, load(saved, CARRIER_SUMS + SUMS + k));
}

template <typename Arrays, typename Work>
INLINE GeneState add_segment(GeneState state, const Arrays& arrays, const Work& work, index_t segment) {
    for (int k = 0; k < SUMS; ++k) state.values[k][0] += load(work.segments[segment], k).value;
    running(state.values, arrays.row_constants[work.last_row[segment]].data, arrays.table.data, 0);
    return state;
}

template <typename Arrays>
INLINE Lanes score_of(GeneState state, const Arrays& arrays) {
    double score[STATISTICS];
    scores(score, state.values, arrays.gene_constants.data, arrays.table.data, 0);
    return score[0];
}
