// Makes the blocks of a height x width matrix. Each kernel has one group for each block.
#include "blocks.cl"

#define FIRST_ROW (get_group_id(0) / ((width + BLOCK_COLUMNS - 1) / BLOCK_COLUMNS) * 64)
#define FIRST_COLUMN (get_group_id(0) % ((width + BLOCK_COLUMNS - 1) / BLOCK_COLUMNS) * BLOCK_COLUMNS)
#define OWN_BLOCK (blocks + get_group_id(0) * BLOCK_CHUNKS * 4)

// A warp takes eight rows, and each lane one word of each. NUMBER gets only places inside the matrix.
#define PACK_BLOCK(NUMBER) \
    const uint first_row = FIRST_ROW + ITEM / 32 * 8, column = FIRST_COLUMN + LANE * WORD_NUMBERS; \
    uint words[8]; \
    UNROLL for (uint i = 0; i < 8; i++) { \
        const uint row = min(first_row + i, height - 1), second = min(column + 1, width - 1), first = min(column, second); \
        const float numbers_of_word[2] = {NUMBER(row, first), NUMBER(row, second)}; \
        const bool is_row = first_row + i < height; \
        words[i] = word_of(is_row && column < width ? numbers_of_word[0] : 0, is_row && column + 1 < width ? numbers_of_word[1] : 0); \
    } \
    UNROLL for (uint i = 0; i < 8; i++) \
        OWN_BLOCK[word_in_block(ITEM / 32 * 8 + i, LANE)] = words[i];

kernel IN_GROUPS void pack(global uint *restrict blocks, global const float *restrict numbers, uint height, uint width)
{
#define STORED(row, column) numbers[(size_t)(row) * width + (column)]
    PACK_BLOCK(STORED)
}

// The matrix is `gradient` of entropy.cl.
kernel IN_GROUPS void pack_gradient(global uint *restrict blocks, global const float *restrict numbers,
                                    global const uint *targets, global const float *normalizers,
                                    global const float *weights, uint height, uint width)
{
#define SHARE(row, column) (weights[row] * (exp(STORED(row, column) - normalizers[row]) - ((column) == targets[row])))
    PACK_BLOCK(SHARE)
}

// `numbers` is the transpose of the matrix. An item takes eight words of one row. Only TF32 needs this.
kernel IN_GROUPS void pack_transposed(global uint *blocks, global const float *numbers, uint height, uint width)
{
    const uint row = FIRST_ROW + ITEM % 64;
    UNROLL for (uint first = ITEM / 64 * 8, chunk = 0; chunk < 2; chunk++, first += 4) {
        uint words[4];
        UNROLL for (uint i = 0; i < 4; i++) {
            const uint column = FIRST_COLUMN + first + i;
            words[i] = word_of(row < height && column < width ? numbers[(size_t)column * height + row] : 0, 0);
        }
        *(global uint4 *)(OWN_BLOCK + word_in_block(ITEM % 64, first)) = (uint4)(words[0], words[1], words[2], words[3]);
    }
}
