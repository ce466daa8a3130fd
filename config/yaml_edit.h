/* Edits of YAML text that leave every other byte, and so the comments and the layout, alone.
 *
 * `path` is the keys that lead to a value; missing maps along it are made. A new value is given
 * as one line of YAML, which fits both block and flow style. */
#pragma once

#include "base/strvec.h"
#include "config/yaml.h"

struct yaml_text {
    const char *file;
    struct buf text;
};

MUST_CHECK bool yaml_edit_set(struct yaml_text *doc, strv path, const char *value,
                              struct error *error);

/* A single value at `path` counts as a list of one. */
MUST_CHECK bool yaml_edit_append(struct yaml_text *doc, strv path, const char *item,
                                 struct error *error);
/* The same for each of `texts`, which are not YAML yet. */
MUST_CHECK bool yaml_edit_append_all(struct yaml_text *doc, strv path, strv texts,
                                     struct error *error);
MUST_CHECK bool yaml_edit_remove_item(struct yaml_text *doc, strv path, size_t index,
                                      struct error *error);

/* Removes the value with its key. */
MUST_CHECK bool yaml_edit_remove(struct yaml_text *doc, strv path, struct error *error);

/* Writes `text` as a scalar, in quotes if YAML would misread it. */
void yaml_write_scalar(struct bytes text, struct buf *out);
void yaml_write_list(strv items, struct buf *out);
