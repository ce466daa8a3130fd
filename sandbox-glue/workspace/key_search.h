/* Finds protected keys in files, by their values. The daemon compares, since it has the keys. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

/* A zeroed one is empty. */
struct key_search {
    struct strvec paths, texts;
    size_t size;
};

#define AUTO_KEY_SEARCH CLEANUP(key_search_free) struct key_search

/* For a file that is meant to hold keys: all of its text. False if it is unreadable, over 1 MiB or
 * not a regular file. */
bool key_search_add_text(struct key_search *search, const char *path);

/* For any other: only its words that look random, so that a placeholder such as "lm-studio" that
 * stands for a key is not found in every README. A file that cannot be read is passed over. */
void key_search_add_words(struct key_search *search, const char *path);

/* The same for contents that have been read already. */
void key_search_add_data(struct key_search *search, const char *path, struct bytes data);

/* Whether it holds so much that it should be run before more is added. */
bool key_search_is_full(const struct key_search *search);

/* Adds the path of each file that holds a key. */
MUST_CHECK bool key_search_run(const struct key_search *search, struct strvec *found,
                               struct error *error);
void key_search_free(struct key_search *search);
