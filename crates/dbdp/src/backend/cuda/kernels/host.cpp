// Runs the kernels on the processor, for tests. Each thread of a block is a fibre, which yields at barriers.

// A fortified longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE
#include <math.h>
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <mutex>
#include <tuple>

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __align__(bytes) alignas(bytes)
#define __shared__ thread_local

namespace {

constexpr unsigned WARP = 32, MOST_THREADS = 1024;

struct Index {
    unsigned x, y;
} threadIdx, blockIdx, blockDim, gridDim;

struct Fibre {
    jmp_buf place;
    bool is_done;
    unsigned shuffles;
    alignas(16) char stack[1 << 15];
} fibres[MOST_THREADS];

jmp_buf scheduler;
unsigned current;
std::function<void()> body;

void yield() {
    if (!_setjmp(fibres[current].place)) _longjmp(scheduler, 1);
}

struct Barrier {
    unsigned arrived, generation;
    void wait(unsigned threads) {
        unsigned own = generation;
        if (++arrived == threads) arrived = 0, generation++;
        while (generation == own) yield();
    }
} of_block, of_warps[MOST_THREADS / WARP];

void __syncthreads() { of_block.wait(blockDim.x * blockDim.y); }

float __shfl_xor_sync(unsigned, float value, unsigned gap) {
    // With two sets, a thread that runs ahead cannot write over what the others have yet to read.
    static float offers[2][MOST_THREADS];
    float *own = offers[fibres[current].shuffles++ % 2];
    own[current] = value;
    of_warps[current / WARP].wait(WARP);
    return own[current ^ gap];
}

template <class T> T __ldg(const T *place) { return *place; }
unsigned __funnelshift_l(unsigned low, unsigned high, unsigned bits) { return high << bits | low >> (32 - bits); }
float normcdff(float a) { return erfc(-a * M_SQRT1_2) / 2; }
void sincospif(float a, float *sine, float *cosine) { *sine = sin(M_PI * a), *cosine = cos(M_PI * a); }

float __uint_as_float(unsigned bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

void live() {
    for (;;) {
        fibres[current].is_done = true;
        yield();
        body();
    }
}

// Only this first switch to a fibre needs a system call.
void create(Fibre &fibre) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = fibre.stack, context.uc_stack.ss_size = sizeof fibre.stack;
    makecontext(&context, live, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
}

void run_block() {
    unsigned threads = blockDim.x * blockDim.y;
    for (current = 0; current < threads; current++) {
        if (!fibres[current].is_done) create(fibres[current]);
        fibres[current].is_done = false, fibres[current].shuffles = 0;
    }
    while (!std::all_of(fibres, fibres + threads, [](const Fibre &fibre) { return fibre.is_done; }))
        for (current = 0; current < threads; current++) {
            threadIdx = {current % blockDim.x, current / blockDim.x};
            if (!fibres[current].is_done && !_setjmp(scheduler)) _longjmp(fibres[current].place, 1);
        }
}

template <class... Parameters> void bind(void (*kernel)(Parameters...), const uint64_t *arguments) {
    std::tuple<Parameters...> values{(Parameters)*arguments++...};
    body = [=] { std::apply(kernel, values); };
}

} // namespace

using std::min;
#include "all.cu"

thread_local Quad shared[(1 << 16) / sizeof(Quad)];

extern "C" void launch(size_t kernel, const size_t *blocks, const size_t *threads, const uint64_t *arguments) {
    static std::mutex one_at_a_time;
    std::lock_guard lock(one_at_a_time);
    switch (kernel) {
    case 0: bind(run_tapes, arguments); break;
    case 1: bind(draw_normals, arguments); break;
    case 2: bind(ridge_pass, arguments); break;
    case 3: bind(add_rows, arguments); break;
    }
    gridDim = {unsigned(blocks[0]), unsigned(blocks[1])}, blockDim = {unsigned(threads[0]), unsigned(threads[1])};
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) run_block();
}
