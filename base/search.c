#include "base/search.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

enum { SPAN = SEARCH_BLOCK + SEARCH_WIDTH - 1 }; /* the bytes that one block looks at */

static uint8_t groups_at(const struct search *search, const uint8_t *text)
{
    uint8_t groups = UINT8_MAX;
    for (size_t i = 0; i < SEARCH_WIDTH && groups; i++)
        groups &= search->low[i][text[i] & 15] & search->high[i][text[i] >> 4];
    return groups;
}

void search_add(struct search *search, struct bytes start)
{
    if (start.len >= SEARCH_WIDTH && groups_at(search, (const uint8_t *)start.ptr))
        return;
    uint8_t group = (uint8_t)(1 << search->count++ % 8);
    for (size_t i = 0; i < SEARCH_WIDTH; i++)
        for (int half = 0; half < 16; half++) {
            int byte = bytes_peek(start, i); /* past a short one's end, any will do */
            search->low[i][half] |= byte < 0 || (byte & 15) == half ? group : 0;
            search->high[i][half] |= byte < 0 || byte >> 4 == half ? group : 0;
        }
}

uint32_t search_next_scalar(const struct search *search, struct bytes text, size_t *at)
{
    for (; *at + SEARCH_WIDTH <= text.len; *at += SEARCH_BLOCK) {
        uint32_t found = 0;
        for (size_t i = 0; i < SEARCH_BLOCK && *at + i + SEARCH_WIDTH <= text.len; i++)
            found |= (uint32_t)(groups_at(search, (const uint8_t *)text.ptr + *at + i) != 0) << i;
        if (found)
            return found;
    }
    return 0;
}

/* Each machine has VECTORS, has_vectors(), and these two:
 * - block_candidates() gives the bits for SPAN bytes.
 * - first_special() gives the offset of the first of 16 bytes that ends plain JSON text, or 16. */
#if defined(__x86_64__)
#define VECTORS __attribute__((target("avx2")))

static bool has_vectors(void)
{
    return __builtin_cpu_supports("avx2");
}

VECTORS static inline __m256i look_up(const uint8_t table[16], __m256i bytes)
{
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)),
                               _mm256_and_si256(bytes, _mm256_set1_epi8(15)));
}

VECTORS static inline uint32_t block_candidates(const struct search *search, const char *text)
{
    __m256i groups = _mm256_set1_epi8(-1);
#pragma GCC unroll 4
    for (size_t i = 0; i < SEARCH_WIDTH; i++) {
        __m256i bytes = _mm256_loadu_si256((const void *)(text + i));
        groups &=
            look_up(search->low[i], bytes) & look_up(search->high[i], _mm256_srli_epi16(bytes, 4));
    }
    return ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(groups, _mm256_setzero_si256()));
}

static size_t first_special(const char *text)
{
    __m128i bytes = _mm_loadu_si128((const void *)text);
    __m128i special = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')) |
                      _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')) |
                      _mm_cmpeq_epi8(bytes, _mm_min_epu8(bytes, _mm_set1_epi8(' ' - 1)));
    return (size_t)__builtin_ctz((unsigned)_mm_movemask_epi8(special) | 1 << 16);
}
#elif defined(__aarch64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define VECTORS

static bool has_vectors(void)
{
    return true;
}

static inline uint8x16_t half_block(const struct search *search, const char *text)
{
    static const uint8_t bits[] = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t groups = vdupq_n_u8(UINT8_MAX);
#pragma GCC unroll 4
    for (size_t i = 0; i < SEARCH_WIDTH; i++) {
        uint8x16_t bytes = vld1q_u8((const uint8_t *)text + i);
        groups &= vqtbl1q_u8(vld1q_u8(search->low[i]), bytes & vdupq_n_u8(15)) &
                  vqtbl1q_u8(vld1q_u8(search->high[i]), vshrq_n_u8(bytes, 4));
    }
    return vtstq_u8(groups, groups) & vld1q_u8(bits);
}

static inline uint32_t block_candidates(const struct search *search, const char *text)
{
    uint8x16_t sums = vpaddq_u8(half_block(search, text), half_block(search, text + 16));
    sums = vpaddq_u8(sums, sums);
    return vgetq_lane_u32(vreinterpretq_u32_u8(vpaddq_u8(sums, sums)), 0);
}

static size_t first_special(const char *text)
{
    uint8x16_t bytes = vld1q_u8((const uint8_t *)text);
    uint8x16_t special = vceqq_u8(bytes, vdupq_n_u8('"')) | vceqq_u8(bytes, vdupq_n_u8('\\')) |
                         vcltq_u8(bytes, vdupq_n_u8(' '));
    uint64_t nibbles =
        vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(special), 4)), 0);
    return nibbles ? (size_t)__builtin_ctzll(nibbles) / 4 : 16;
}
#endif

#ifdef VECTORS
/* The text has SPAN bytes or more. The last block overlaps the one before it. */
VECTORS static uint32_t search_with_vectors(const struct search *search, struct bytes text,
                                            size_t *at)
{
    size_t offset = *at, last = text.len - SPAN;
    uint32_t found = 0;
    while (offset <= last && !(found = block_candidates(search, text.ptr + offset)))
        offset += SEARCH_BLOCK;
    *at = offset;
    return found || offset - last >= SEARCH_BLOCK
               ? found
               : block_candidates(search, text.ptr + last) >> (offset - last);
}
#endif

uint32_t search_next(const struct search *search, struct bytes text, size_t *at)
{
#ifdef VECTORS
    if (text.len >= SPAN && has_vectors())
        return search_with_vectors(search, text, at);
#endif
    return search_next_scalar(search, text, at);
}

size_t search_json_plain(struct bytes text)
{
    size_t count = 0;
#ifdef VECTORS
    for (size_t plain; count + 16 <= text.len; count += 16)
        if ((plain = first_special(text.ptr + count)) < 16)
            return count + plain;
#endif
    for (int byte; (byte = bytes_peek(text, count)) >= ' ' && byte != '"' && byte != '\\';)
        count++;
    return count;
}
