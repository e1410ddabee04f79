// A thread block works on one tile of 16 samples at a time.
//
// A row of a tile is one coordinate of its samples. Four threads, a slot, share a row, and each
// takes a quad of four samples. Every sum has a fixed order, so a run can be repeated to the bit.

#pragma once

using Word = unsigned int;
using Address = unsigned long long;

constexpr Word TILE = 16, QUADS = 4, SLOTS_IN_A_WARP = 8;

struct __align__(16) Quad {
    float x, y, z, w;
    Quad() = default;
    __device__ Quad(float all) : x(all), y(all), z(all), w(all) {}
    __device__ Quad(float x, float y, float z, float w) : x(x), y(y), z(z), w(w) {}
};

template <class F, class... Quads> __device__ Quad each(F f, Quads... q) {
    return {f(q.x...), f(q.y...), f(q.z...), f(q.w...)};
}

__device__ Quad operator+(Quad a, Quad b) { return each([](float a, float b) { return a + b; }, a, b); }
__device__ Quad operator-(Quad a, Quad b) { return each([](float a, float b) { return a - b; }, a, b); }
__device__ Quad operator*(Quad a, Quad b) { return each([](float a, float b) { return a * b; }, a, b); }
__device__ void operator+=(Quad &a, Quad b) { a = a + b; }

__device__ float softplus(float a) { return (a < 0 ? 0 : a) + log1pf(expf(-fabsf(a))); }
__device__ float sigmoid(float a) { return 1 / (1 + expf(-a)); }

__device__ Word slot() { return threadIdx.x / QUADS; }
__device__ Word slots() { return blockDim.x / QUADS; }

#define FOR_ROWS(i, rows) for (Word i = slot(); i < (rows); i += slots())

// Rows, of which a thread indexes its own quad.
struct Rows {
    Quad *first;
    Word stride;
    __device__ Quad &operator[](Word row) const { return first[(size_t)row * stride + threadIdx.x % QUADS]; }
    __device__ Rows from(Word row) const { return {first + (size_t)row * stride, stride}; }
};

// One tile of a tensor that has a column for each sample.
__device__ Rows tile_of(Address tensor, Word samples, Word tile) {
    return {(Quad *)tensor + tile * QUADS, samples / QUADS};
}

// The block's own rows: in shared memory, unless they are too many and `spill` is given.
__device__ Rows scratch_of(Address spill, Word rows) {
    extern __shared__ Quad shared[];
    size_t block = blockIdx.y * gridDim.x + blockIdx.x;
    return {spill ? (Quad *)spill + block * rows * QUADS : shared, QUADS};
}

// The sum over each run of `count` slots within a warp. The whole warp must call it.
__device__ Quad sum_over_slots(Quad term, Word count) {
    for (Word gap = QUADS; gap < QUADS * count; gap *= 2)
        term += each([=](float a) { return __shfl_xor_sync(~0u, a, gap); }, term);
    return term;
}

// The sum over all slots. The whole block must call it, with a barrier between calls.
__device__ Quad sum_over_block(Quad term) {
    __shared__ Quad of_warps[32 * QUADS];
    Rows warps{of_warps, QUADS};
    warps[slot() / SLOTS_IN_A_WARP] = sum_over_slots(term, SLOTS_IN_A_WARP);
    __syncthreads();
    Quad sum = 0;
    for (Word warp = slot() % SLOTS_IN_A_WARP; warp < slots() / SLOTS_IN_A_WARP; warp += SLOTS_IN_A_WARP)
        sum += warps[warp];
    return sum_over_slots(sum, SLOTS_IN_A_WARP);
}

struct Matrix {
    const float *entries;
    Word rows, columns, row_stride, column_stride;
};

// Sets `out` to the matrix times `x`. Where rows are few, several slots share each.
__device__ void multiply(Matrix m, Rows x, Rows out) {
    Word sharers = SLOTS_IN_A_WARP;
    while (sharers > 1 && m.rows * sharers > slots()) sharers /= 2;
    for (Word first = 0; first < m.rows; first += slots() / sharers) {
        Word i = first + slot() / sharers;
        Quad sum = 0;
        if (i < m.rows) {
#pragma unroll 4
            for (Word k = slot() % sharers; k < m.columns; k += sharers)
                sum += __ldg(m.entries + i * m.row_stride + k * m.column_stride) * x[k];
        }
        sum = sum_over_slots(sum, sharers);
        if (i < m.rows && slot() % sharers == 0) out[i] = sum;
    }
}
