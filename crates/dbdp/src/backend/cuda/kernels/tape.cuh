// Runs whole programs. `encode.rs` writes what is read here.

#include "tile.cuh"

enum Code : Word {
    SIN, COS, EXP, LOG, SQRT, TANH, ABS, STEP, SOFTPLUS, SIGMOID, INVERSE, ERF, NORMAL_CDF, ATAN,
    ADD, SUB, MUL, DIV, POW, MAX, MIN,
    MUL_ADD, DOT, REPEAT, SPARSE, DENSE,
};

// An operand is a row of the scratch, or a place among the program's words if it is constant.
constexpr Word IS_CONSTANT = 1u << 31, IS_REPEATED = 1u << 30;

struct __align__(16) Line {
    Code code;
    Word out, rows, a, b, c;
    // Those of a dense matrix that has its own tensor, and else 0.
    Address entries;
};

// Where an input or an output is, in its tensor and in the scratch.
struct Port {
    Address tensor;
    Word row, rows;
};

struct Job {
    // Places among the words.
    Word program, ports;
    Word lines, inputs, outputs, samples;
};

struct Operand {
    const Word *program;
    Rows scratch;
    Word word;
    __device__ Quad operator[](Word row) const {
        Word at = word % IS_REPEATED + (word & IS_REPEATED ? 0 : row);
        return word & IS_CONSTANT ? Quad(__uint_as_float(__ldg(program + at))) : scratch[at];
    }
};

#define UNARY(CODE, VALUE) \
    case CODE: FOR_ROWS(i, line.rows) out[i] = each([](float a) { return VALUE; }, a[i]); break;
#define BINARY(CODE, VALUE) \
    case CODE: FOR_ROWS(i, line.rows) out[i] = each([](float a, float b) { return VALUE; }, a[i], b[i]); break;

__device__ void execute(Line line, const Word *program, Rows scratch) {
    Operand a{program, scratch, line.a}, b{program, scratch, line.b}, c{program, scratch, line.c};
    Rows out = scratch.from(line.out);
    switch (line.code) {
        UNARY(SIN, sinf(a))
        UNARY(COS, cosf(a))
        UNARY(EXP, expf(a))
        UNARY(LOG, logf(a))
        UNARY(SQRT, sqrtf(a))
        UNARY(TANH, tanhf(a))
        UNARY(ABS, fabsf(a))
        UNARY(STEP, isnan(a) ? a : a >= 0)
        UNARY(SOFTPLUS, softplus(a))
        UNARY(SIGMOID, sigmoid(a))
        UNARY(INVERSE, a == 0 ? a : 1 / a)
        UNARY(ERF, erff(a))
        UNARY(NORMAL_CDF, normcdff(a))
        UNARY(ATAN, atanf(a))
        UNARY(REPEAT, a)
        BINARY(ADD, a + b)
        BINARY(SUB, a - b)
        BINARY(MUL, a * b)
        BINARY(DIV, a / b)
        BINARY(POW, powf(a, b))
        BINARY(MAX, a > b || isnan(a) ? a : b)
        BINARY(MIN, a < b || isnan(a) ? a : b)
    case MUL_ADD:
        FOR_ROWS(i, line.rows) out[i] = a[i] * b[i] + c[i];
        break;
    case DOT: {
        // c is the number of terms.
        Quad sum = 0;
        FOR_ROWS(i, line.c) sum += a[i] * b[i];
        sum = sum_over_block(sum);
        if (slot() == 0) out[0] = sum;
        break;
    }
    case SPARSE: {
        // b holds the place at which each row's pairs of column and number start.
        const Word *starts = program + line.b;
        FOR_ROWS(i, line.rows) {
            Quad sum = 0;
            for (Word at = __ldg(starts + i), end = __ldg(starts + i + 1); at < end; at += 2)
                sum += __uint_as_float(__ldg(program + at + 1)) * a[__ldg(program + at)];
            out[i] = sum;
        }
        break;
    }
    case DENSE: {
        // The matrix is stored column by column, and has c of them.
        auto entries = line.entries ? (const float *)line.entries : (const float *)program + line.b;
        multiply({entries, line.rows, line.c, 1, line.rows}, scratch.from(line.a % IS_REPEATED), out);
        break;
    }
    }
}

// Job `blockIdx.y` of those that start at word `jobs`.
extern "C" __global__ void __launch_bounds__(1024) run_tapes(Address spill, Word rows, const Word *words, Word jobs) {
    Job job = ((const Job *)(words + jobs))[blockIdx.y];
    const Word *program = words + job.program;
    auto lines = (const Line *)program;
    auto inputs = (const Port *)(words + job.ports), outputs = inputs + job.inputs;
    Rows scratch = scratch_of(spill, rows);
    for (Word tile = blockIdx.x; tile < job.samples / TILE; tile += gridDim.x) {
        for (Word k = 0; k < job.inputs; k++) {
            Port port = inputs[k];
            FOR_ROWS(i, port.rows) scratch[port.row + i] = tile_of(port.tensor, job.samples, tile)[i];
        }
        // Each line is fetched while the one before it runs.
        Line next = lines[0];
        for (Word k = 0; k < job.lines; k++) {
            Line line = next;
            next = lines[min(k + 1, job.lines - 1)];
            __syncthreads();
            execute(line, program, scratch);
        }
        __syncthreads();
        for (Word k = 0; k < job.outputs; k++) {
            Port port = outputs[k];
            FOR_ROWS(i, port.rows) tile_of(port.tensor, job.samples, tile)[i] = scratch[port.row + i];
        }
        __syncthreads();
    }
}
