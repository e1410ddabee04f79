// The loss of a ridge network and its gradient: the sums of `deeponet::ridge::Pass::on`.

#include "tile.cuh"

// The sum over a tile's samples of `term(quad)`. Threads start at different quads, so that
// neighbours read different banks of shared memory.
template <class F> __device__ float sum_over_tile(F term) {
    Quad sum = 0;
#pragma unroll
    for (Word q = 0; q < QUADS; q++) sum += term((q + threadIdx.x / 2) % QUADS);
    return (sum.x + sum.y) + (sum.z + sum.w);
}

// Each block sets its own row of `sums`. The network has d inputs and w units.
extern "C" __global__ void __launch_bounds__(1024)
    ridge_pass(Address spill, Word rows, const float *theta, float *sums, Address inputs, Address values,
               Address gradients, Address tangents, Word samples, Word d, Word derived, Word w) {
    const float *linear = theta + 1, *square = linear + d, *outer = square + d;
    Matrix inner{outer + w, w, d + 1, d + 1, 1}, adjoint{outer + w, d, w, 1, d + 1};
    Word coordinates = d - derived, outputs = 2 + 2 * d + w, length = outputs + w * (d + 1);
    Rows g = scratch_of(spill, rows), miss = g.from(d + 1), units = miss.from(d + 1), sigma = units.from(w),
         slope = sigma.from(w), pulled = slope.from(w), terms = pulled.from(w);
    sums += (size_t)blockIdx.x * length;

    for (Word tile = blockIdx.x; tile < samples / TILE; tile += gridDim.x) {
        Rows tangent = tile_of(tangents, samples, tile);
        FOR_ROWS(k, d + 1) g[k] = tile_of(inputs, samples, tile)[k];
        __syncthreads();
        multiply(inner, g, units);
        __syncthreads();
        Quad value = 0;
        FOR_ROWS(j, w) {
            sigma[j] = each(sigmoid, units[j]), units[j] = each(softplus, units[j]);
            slope[j] = outer[j] * sigma[j], value += outer[j] * units[j];
        }
        __syncthreads();
        multiply(adjoint, slope, miss);
        __syncthreads();
        FOR_ROWS(k, d) {
            Quad half = square[k] * g[k] + linear[k];
            value += half * g[k], miss[k] += square[k] * g[k] + half;
        }
        Quad value_miss = sum_over_block(value) + theta[0] - tile_of(values, samples, tile)[0], loss = 0;
        __syncthreads();

        // `miss` turns from the network's gradient into the loss's derivative in that gradient.
        FOR_ROWS(k, coordinates) {
            Quad own = miss[derived + k] - tile_of(gradients, samples, tile)[k];
            for (Word r = 0; r < derived; r++) own += miss[r] * tangent[r * coordinates + k];
            miss[derived + k] = own, loss += own * own;
        }
        loss = sum_over_block(loss) + value_miss * value_miss;
        __syncthreads();
        for (Word r = 0; r < derived; r++) {
            Quad along = 0;
            FOR_ROWS(k, coordinates) along += miss[derived + k] * tangent[r * coordinates + k];
            along = sum_over_block(along);
            if (slot() == 0) miss[r] = along;
            __syncthreads();
        }
        if (slot() == 0) miss[d] = 0, terms[0] = 0.5f * loss, terms[1] = value_miss;
        __syncthreads();
        multiply(inner, miss, pulled);
        __syncthreads();
        FOR_ROWS(k, d) {
            Quad share = value_miss * g[k] + miss[k];
            terms[2 + k] = share, terms[2 + d + k] = (share + miss[k]) * g[k];
        }
        FOR_ROWS(j, w) {
            terms[2 + 2 * d + j] = sigma[j] * pulled[j] + value_miss * units[j];
            pulled[j] = slope[j] * ((1 - sigma[j]) * pulled[j] + value_miss);
        }
        __syncthreads();

        for (Word p = threadIdx.x; p < length; p += blockDim.x) {
            Word j = (p - outputs) / (d + 1) * QUADS, k = (p - outputs) % (d + 1) * QUADS;
            float before = tile == blockIdx.x ? 0 : sums[p];
            sums[p] = before + sum_over_tile([&](Word q) {
                if (p < outputs) return terms.first[p * QUADS + q];
                return slope.first[j + q] * miss.first[k + q] + pulled.first[j + q] * g.first[k + q];
            });
        }
        __syncthreads();
    }
}

// Adds up the rows of `sums`, in blocks of 32 × 32 threads.
extern "C" __global__ void add_rows(const float *sums, double *totals, Word rows, Word length) {
    __shared__ double parts[32][32];
    Word p = 32 * blockIdx.x + threadIdx.x;
    double part = 0, total = 0;
    for (Word row = threadIdx.y; row < rows && p < length; row += 32) part += sums[(size_t)row * length + p];
    parts[threadIdx.y][threadIdx.x] = part;
    __syncthreads();
    if (threadIdx.y > 0 || p >= length) return;
    for (Word row = 0; row < 32; row++) total += parts[row][threadIdx.x];
    totals[p] = total;
}
