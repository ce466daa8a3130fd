/* Reads a YAML tree into structs, by tables of settings. Private to config/. */
#pragma once

#include "config/config.h"
#include "config/yaml.h"

struct reader {
    struct config *config;
    struct error *error;
};

/* Reads `node` into `target`, whose type the function knows. */
typedef bool read_fn(struct reader *reader, const struct yaml *node, void *target);

/* A table of them ends with a NULL key. */
struct setting {
    const char *key;
    read_fn *read;
    size_t offset;
};

/* Fails with the node's file, line and key, followed by the text or by the pending error. */
bool schema_fail(struct reader *reader, const struct yaml *node, const char *format, ...)
    PRINTF(3, 4);
bool schema_locate(struct reader *reader, const struct yaml *node);

/* A setting that is left empty keeps its default. */
bool schema_map(struct reader *reader, const struct yaml *node, const struct setting *settings,
                void *target);

/* Checks that the node is a map in which no key is repeated. */
bool schema_expect_map(struct reader *reader, const struct yaml *node, const char *example);

/* Reads each item into a new array, which it returns; NULL on failure. A single value counts as a
 * list of one. There is room for a zeroed item at the end. */
void *schema_list(struct reader *reader, const struct yaml *node, read_fn *read, size_t item_size,
                  size_t *count);
bool schema_strv(struct reader *reader, const struct yaml *node, read_fn *read, strv *target);

#define SCHEMA_ARRAY(reader, node, read, array)                                                    \
    (((array)->items = schema_list(reader, node, read, sizeof *(array)->items, &(array)->count)))

/* Checks that the node is a single value. */
bool schema_expect_text(struct reader *reader, const struct yaml *node);

read_fn read_text, read_texts, read_flag, read_size, read_duration, read_host, read_variable,
    read_source;

read_fn read_oauth, read_base_url, read_variables, read_environment, read_words;

/* Settles what kind of key a credential has, once all of its settings are read. */
bool settle_kind(struct reader *reader, const struct yaml *node, struct credential *credential);

/* Without `hosts`, a base URL that leaves the vendor makes its own host the only one. */
bool settle_base_urls(struct reader *reader, const struct yaml *node,
                      struct credential *credential);

/* An entry of `allow` or `deny`: a host, or a map of these settings. */
bool read_entry(struct reader *reader, const struct yaml *node, const struct setting *settings,
                struct allowance *entry);
read_fn read_methods, read_paths;

/* Those of policy.c. */
read_fn read_deny, read_unknown_hosts, read_git, read_provider_fetch;

/* Those of spend.c. */
read_fn read_api, read_periodic_budget, read_dollars, read_prices, read_ledger;

/* The sections that have a file of their own. */
read_fn read_credentials, read_allow, read_upstream, read_sandbox, read_agents;

/* What can be judged only once all sections are read. */
bool check_tunnels(struct reader *reader);
bool check_only(struct reader *reader);
