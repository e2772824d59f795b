// The twin of gpuamelia/engine/simd.py. A warp works on one word, and each of its 32 threads holds one lane.
//
// gpuamelia/engine/cuda_printer.py prints Python functions as calls of what is defined here. Those functions branch
// only on plain numbers, which are the same in every thread, so a warp's threads all take the same path.

typedef long long index_t;
typedef long long mask_t;  // with a bit for each lane

#define INLINE __device__ __forceinline__

INLINE int this_lane() { return threadIdx.x % 32; }
INLINE bool has_this_lane(mask_t mask) { return mask >> this_lane() & 1; }
INLINE mask_t lanes_where(bool holds) { return __ballot_sync(~0u, holds); }

// This thread's value of the 32. A plain number turns into one, and so stands for itself in every lane.
struct Lanes {
    double value;
    INLINE Lanes(double value) : value(value) {}
};

INLINE Lanes operator+(Lanes first, Lanes second) { return first.value + second.value; }
INLINE Lanes operator-(Lanes first, Lanes second) { return first.value - second.value; }
INLINE Lanes operator*(Lanes first, Lanes second) { return first.value * second.value; }
INLINE Lanes operator/(Lanes first, Lanes second) { return first.value / second.value; }
INLINE Lanes operator-(Lanes lanes) { return -lanes.value; }
INLINE mask_t operator<(Lanes first, Lanes second) { return lanes_where(first.value < second.value); }
INLINE mask_t operator<=(Lanes first, Lanes second) { return lanes_where(first.value <= second.value); }
INLINE mask_t operator>(Lanes first, Lanes second) { return lanes_where(first.value > second.value); }
INLINE mask_t operator>=(Lanes first, Lanes second) { return lanes_where(first.value >= second.value); }

// A C-contiguous array. gpuamelia/engine/cuda_warps.py lays one out as its address and then its shape.
template <typename Element, int dimensions>
struct Array {
    Element* data;
    index_t shape[dimensions];

    // Returns a row, or an element as Numba would widen it: to a double or a 64-bit integer.
    INLINE auto operator[](index_t index) const {
        if constexpr (dimensions == 1) {
            return static_cast<decltype(Element() + index_t())>(data[index]);
        } else {
            Array<Element, dimensions - 1> row;
            for (int axis = 1; axis < dimensions; ++axis) {
                row.shape[axis - 1] = shape[axis];
                index *= shape[axis];
            }
            row.data = data + index;
            return row;
        }
    }

    // Every thread writes the same value, but none may do so while another has yet to read the former one.
    INLINE void set(index_t index, Element value) const {
        __syncwarp();
        data[index] = value;
        __syncwarp();
    }
};

// What Python has built in.

template <typename Element, int dimensions>
INLINE index_t len(const Array<Element, dimensions>& array) { return array.shape[0]; }

INLINE double absolute(double number) { return fabs(number); }
INLINE Lanes absolute(Lanes lanes) { return fabs(lanes.value); }

template <typename First, typename Second>
struct Pair {
    First first;
    Second second;
};

template <typename First, typename Second>
INLINE Pair<First, Second> pair(First first, Second second) { return {first, second}; }

struct Range {
    index_t next, stop, step;
    INLINE Range begin() const { return *this; }
    INLINE Range end() const { return *this; }
    INLINE bool operator!=(const Range&) const { return step > 0 ? next < stop : next > stop; }
    INLINE void operator++() { next += step; }
    INLINE index_t operator*() const { return next; }
};

INLINE Range range(index_t start, index_t stop, index_t step = 1) { return {start, stop, step}; }
INLINE Range range(index_t stop) { return range(0, stop); }

// The functions of simd.py, where each is described.

INLINE Lanes spread(Lanes number) { return number; }
INLINE Lanes where(mask_t mask, Lanes then, Lanes otherwise) { return has_this_lane(mask) ? then : otherwise; }
INLINE Lanes maximum(Lanes first, Lanes second) { return first.value > second.value ? first : second; }
INLINE Lanes truncate(Lanes lanes) { return trunc(lanes.value); }
INLINE Lanes gather(const Array<double, 1>& table, Lanes index) { return table[(int)index.value]; }

template <typename Element>
INLINE Lanes load(const Array<Element, 2>& array, index_t row) { return array.data[row * 32 + this_lane()]; }

template <typename Element>
INLINE void store(const Array<Element, 2>& array, index_t row, Lanes lanes) {
    array.data[row * 32 + this_lane()] = (Element)lanes.value;
}

INLINE mask_t flags_at(const Array<unsigned, 1>& flags, const Array<int, 1>& index) {
    return lanes_where(has_this_lane(flags[index[this_lane()]]));
}

INLINE void toggle_flags(const Array<unsigned, 1>& flags, const Array<int, 1>& index, mask_t mask) {
    __syncwarp();
    if (has_this_lane(mask)) atomicXor(flags.data + index[this_lane()], 1u << this_lane());
    __syncwarp();
}

INLINE Lanes uniform(const Array<unsigned, 1>& seeds, index_t counter) {
    unsigned bits = seeds.data[this_lane()] + (unsigned)counter * 0x9E3779B9u;
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6Bu;
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35u;
    bits ^= bits >> 16;
    return (int)bits * 0x1p-32 + (0.5 + 0x1p-33);
}

INLINE Lanes log(Lanes lanes) {
    const long long bits_of_root_half = 0x3FE6A09E667F3BCDll;
    const long long bits = __double_as_longlong(lanes.value);
    const long long exponent = (bits - bits_of_root_half) >> 52;
    const double fraction = __longlong_as_double(bits - exponent * (1ll << 52));
    const double s = (fraction - 1) / (fraction + 1);
    const double square = s * s;
    const double series = (((2.0 / 9 * square + 2.0 / 7) * square + 2.0 / 5) * square + 2.0 / 3) * square + 2;
    return (int)exponent * 0.6931471805599453 + s * series;
}
