#include "config/variables.h"

#include "base/table.h"
#include "config/characters.h"

void variables_add(struct variables *set, struct bytes name, struct bytes value)
{
    set->entries.care = BUF_GUARDED;
    buf_add_counted(&set->entries, 4, name);
    buf_add_counted(&set->entries, 4, value);
}

void variables_add_environment(struct variables *set, strv environment)
{
    for (; *environment; environment++) {
        struct bytes value = bytes_of(*environment);
        struct bytes name = bytes_cut(&value, '=');
        variables_add(set, name, value);
    }
}

static bool next_entry(struct bytes *entries, struct bytes *name, struct bytes *value)
{
    return bytes_read_counted(entries, 4, name) && bytes_read_counted(entries, 4, value);
}

bool variables_get(const struct variables *set, struct bytes name, struct bytes *value)
{
    bool found = false;
    for (struct bytes rest = buf_view(&set->entries), n, v; next_entry(&rest, &n, &v);)
        if (bytes_equal(n, name)) {
            *value = v;
            found = true;
        }
    return found;
}

static bool is_stray(int c)
{
    return !is_visible(c);
}

/* The text of `name` from its first stray character on, if it is `wanted` but for those. */
static struct bytes find_stray(struct bytes name, struct bytes wanted)
{
    struct bytes first = name;
    bytes_take_while(&first, is_visible);
    for (bytes_take_while(&name, is_stray); name.len; bytes_take_while(&name, is_stray)) {
        struct bytes part = bytes_take_while(&name, is_visible);
        if (!bytes_equal(part, bytes_take(&wanted, part.len)))
            return NO_BYTES;
    }
    return wanted.len ? NO_BYTES : first;
}

bool variables_check_spelling(const struct variables *set, strv wanted, struct error *error)
{
    for (; *wanted; wanted++)
        for (struct bytes rest = buf_view(&set->entries), name, value;
             next_entry(&rest, &name, &value);) {
            struct bytes stray = find_stray(name, bytes_of(*wanted));
            if (stray.len)
                return fail(error, "the name %s is written with %s; type it again", *wanted,
                            character_name(stray).text);
        }
    return true;
}

void variables_names(const struct variables *set, struct strvec *out)
{
    AUTO_TABLE seen = {0};
    for (size_t i = 0; i < out->count; i++)
        table_add(&seen, bytes_of(out->items[i]), out);

    for (struct bytes rest = buf_view(&set->entries), name, value;
         next_entry(&rest, &name, &value);)
        if (!table_get(&seen, name)) {
            table_add(&seen, name, out);
            strvec_add(out, name);
        }
}

void variables_export(const struct variables *set, struct strvec *out)
{
    for (struct bytes rest = buf_view(&set->entries), name, value;
         next_entry(&rest, &name, &value);)
        strvec_set(out, name, value);
}

void variables_free(struct variables *set)
{
    buf_free(&set->entries);
}
