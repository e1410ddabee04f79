// The normal numbers of `stochastic::Stream`: ChaCha8, and then Box and Muller's transform.

#include "tile.cuh"

// A stream has the 64 samples of one block, and a row takes four outputs of the cipher.
constexpr Word LANES = 64, CIPHER_WORDS = 16;

struct Draw {
    Address tensor;
    // The seed, the purpose and the step. The block's number is the rest of the key.
    Word key[6];
    Word first_block, blocks, rows, padding;
};

__device__ void quarter_round(Word &a, Word &b, Word &c, Word &d) {
    auto rotated = [](Word x, Word bits) { return __funnelshift_l(x, x, bits); };
    a += b, d = rotated(d ^ a, 16), c += d, b = rotated(b ^ c, 12);
    a += b, d = rotated(d ^ a, 8), c += d, b = rotated(b ^ c, 7);
}

__device__ __forceinline__ void chacha8(const Word (&k)[6], Word block, Word counter, Word (&x)[CIPHER_WORDS]) {
    const Word start[] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574, k[0], k[1], k[2], k[3],
                          k[4],       k[5],       block,      0,          counter, 0, 0,    0};
#pragma unroll
    for (Word i = 0; i < CIPHER_WORDS; i++) x[i] = start[i];
#pragma unroll
    for (Word round = 0; round < 8; round++) {
        // Rounds mix the columns and the diagonals in turn.
        Word skew = round % 2;
#pragma unroll
        for (Word i = 0; i < 4; i++)
            quarter_round(x[i], x[4 + (i + skew) % 4], x[8 + (i + 2 * skew) % 4], x[12 + (i + 3 * skew) % 4]);
    }
#pragma unroll
    for (Word i = 0; i < CIPHER_WORDS; i++) x[i] += start[i];
}

// Draw `blockIdx.y` of those that start at word `draws`. A thread makes half a row of one block.
extern "C" __global__ void draw_normals(const Word *words, Word draws) {
    Draw draw = ((const Draw *)(words + draws))[blockIdx.y];
    for (Word at = blockIdx.x * blockDim.x + threadIdx.x; at < 2 * draw.blocks * draw.rows; at += gridDim.x * blockDim.x) {
        Word half = at % 2, block = at / 2 % draw.blocks, row = at / 2 / draw.blocks;
        Word radii[CIPHER_WORDS], angles[CIPHER_WORDS];
        chacha8(draw.key, draw.first_block + block, 4 * row + half, radii);
        chacha8(draw.key, draw.first_block + block, 4 * row + 2 + half, angles);
        float cosines[CIPHER_WORDS], sines[CIPHER_WORDS];
#pragma unroll
        for (Word i = 0; i < CIPHER_WORDS; i++) {
            float radius = sqrtf(fabsf(-2 * logf(((float)(radii[i] >> 1) + 0.5f) * 0x1p-31f)));
            sincospif((int)angles[i] * 0x1p-31f, &sines[i], &cosines[i]);
            cosines[i] *= radius, sines[i] *= radius;
        }
        float *out = (float *)draw.tensor + (size_t)(at / 2) * LANES + half * CIPHER_WORDS;
#pragma unroll
        for (Word i = 0; i < CIPHER_WORDS; i += QUADS) {
            *(Quad *)(out + i) = {cosines[i], cosines[i + 1], cosines[i + 2], cosines[i + 3]};
            *(Quad *)(out + LANES / 2 + i) = {sines[i], sines[i + 1], sines[i + 2], sines[i + 3]};
        }
    }
}
