/* Masks keys in what an upstream sends, across any split.
 *
 * A key's public prefix passes at once, and the rest becomes stars. After a prefix, bytes are held
 * until the key's length has come, or a byte outside its alphabet, or the end. How well they match
 * plays no part, so a sandbox that has its guesses echoed learns nothing from our timing. */
#pragma once

#include "base/buf.h"
#include "base/search.h"
#include "base/secret.h"

/* A shorter one is a placeholder such as "none", and would match ordinary words. */
enum { SHORTEST_SOUGHT_KEY = 8 };

/* One spelling of a key. */
struct secret_pattern {
    struct secret *text;
    size_t public_length;
    size_t length; /* one more than the text's if a last character has other bits mixed in */
    bool (*in_alphabet)(int c);
};

/* A zeroed set is empty. */
struct secret_patterns {
    struct secret_pattern *items;
    size_t count, shortest, longest;

    /* What is public of them. Keys of one provider have the same shapes. */
    struct pattern_shape *shapes;
    size_t shape_count;
    struct search search;
    uint32_t by_opening[64]; /* 1 + the index of a chain's first shape */
};

/* Adds each form in which we send a key: as it is, in a URL, in JSON, in Basic credentials. */
void patterns_add_key(struct secret_patterns *patterns, struct bytes key, size_t public_length);
/* Adds the form in which S3 quotes a request whose signature it rejects: "41 4b 49". */
void patterns_add_hex_dump(struct secret_patterns *patterns, struct bytes key);
void patterns_free(struct secret_patterns *patterns);

/* Adds patterns that stay their owner's. Such a set is freed with patterns_return(). */
void patterns_borrow(struct secret_patterns *patterns, const struct secret_patterns *from);
void patterns_return(struct secret_patterns *patterns);

/* Whether a text that is complete holds a key. If `masked` is a copy of it, that is masked. */
bool scrub_text(const struct secret_patterns *patterns, struct bytes text, char *masked);

struct scrubber {
    const struct secret_patterns *patterns;
    bool found;

    struct buf window; /* the end of the input, from where a key may have begun */
    size_t released;   /* how much of the window has been passed on */
};

/* Returns what can be passed on now: a view of `data`, or of `space`, which starts empty. After
 * the last data of a message, all is passed on and the scrubber is ready for the next. */
struct bytes scrub(struct scrubber *scrubber, struct bytes data, bool is_last, struct buf *space);

bool scrubber_is_holding(const struct scrubber *scrubber);
void scrubber_free(struct scrubber *scrubber);
