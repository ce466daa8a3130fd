#include "config/yaml_edit.h"

#include "base/encoding.h"

/* How far a path leads in the text as it stands. */
struct spot {
    struct arena arena;
    const struct yaml *parent, *node;
    strv missing; /* the keys beyond `node` */
    bool in_flow; /* `node` stands inside brackets or braces */
};

static void spot_free(struct spot *spot)
{
    arena_free(&spot->arena);
}

#define AUTO_SPOT CLEANUP(spot_free) struct spot

static bool locate(const struct yaml_text *doc, strv path, struct spot *spot, struct error *error)
{
    spot->node = yaml_parse(buf_view(&doc->text), doc->file, &spot->arena, error);
    if (!spot->node)
        return false;

    for (const struct yaml *child; *path && (child = yaml_get(spot->node, *path)); path++) {
        spot->in_flow = spot->node->is_flow;
        spot->parent = spot->node;
        spot->node = child;
        if (child->first && bytes_peek(buf_view(&doc->text), child->start) == '*')
            return fail_usage(error, "%s:%u: this is an alias, so it has to be edited by hand",
                              doc->file, child->line);
    }
    spot->missing = path;
    if (*path && spot->node->kind != YAML_MAP && spot->node->kind != YAML_EMPTY)
        return fail_usage(error, "%s:%u: `%s` cannot be added here, as this is not a map",
                          doc->file, spot->node->line, *path);
    return true;
}

static PRINTF(4, 5) void splice(struct yaml_text *doc, size_t from, size_t to, const char *format,
                                ...)
{
    AUTO_BUF old = buf_take(&doc->text);
    buf_add(&doc->text, bytes_first(buf_view(&old), from));
    va_list args;
    va_start(args, format);
    buf_vprintf(&doc->text, format, args);
    va_end(args);
    buf_add(&doc->text, bytes_from(buf_view(&old), to));
}

static size_t line_start(const struct yaml_text *doc, size_t offset)
{
    while (offset && bytes_peek(buf_view(&doc->text), offset - 1) != '\n')
        offset--;
    return offset;
}

/* The offset of the line after the one in which something ends at `end`. */
static size_t next_line(const struct yaml_text *doc, size_t end)
{
    struct bytes rest = bytes_from(buf_view(&doc->text), end ? end - 1 : 0);
    bytes_cut(&rest, '\n');
    return buf_len(&doc->text) - rest.len;
}

static void insert_lines(struct yaml_text *doc, size_t after, struct buf *lines)
{
    size_t at = next_line(doc, after);
    bool unterminated = at && bytes_peek(buf_view(&doc->text), at - 1) != '\n';
    splice(doc, at, at, "%s%s", unterminated ? "\n" : "", buf_string(lines));
}

static void write_block(strv keys, const char *value, bool as_item, int indent, struct buf *out)
{
    for (; *keys; keys++, indent += 2) {
        bool inline_value = !keys[1] && !as_item;
        buf_printf(out, "%*s%s:%s%s\n", indent, "", *keys, inline_value && *value ? " " : "",
                   inline_value ? value : "");
    }
    if (as_item)
        buf_printf(out, "%*s- %s\n", indent, "", value);
}

static void write_flow(strv keys, const char *value, bool as_item, struct buf *out)
{
    if (!*keys) {
        buf_printf(out, as_item ? "[%s]" : "%s", *value ? value : "{}");
        return;
    }
    buf_printf(out, keys[1] ? "%s: {" : "%s: ", *keys);
    write_flow(keys + 1, value, as_item, out);
    buf_add_text(out, keys[1] ? "}" : "");
}

static const struct yaml *last_child(const struct yaml *node)
{
    const struct yaml *last = node->first;
    while (last && last->next)
        last = last->next;
    return last;
}

static void append_in_flow(struct yaml_text *doc, const struct yaml *node, const char *text)
{
    const struct yaml *last = last_child(node);
    size_t at = last ? last->end : node->end - 1;
    bool bare_key = last && last->start == last->end;
    splice(doc, at, at, "%s%s%s", bare_key ? " " : "", last ? ", " : "", text);
}

static void replace(struct yaml_text *doc, const struct yaml *node, const char *value)
{
    bool on_key_line = node->start != node->end && node->line == node->key->line;
    if (on_key_line)
        splice(doc, node->start, node->end, "%s", value);
    else
        splice(doc, node->key->end, node->end, ": %s", value);
}

/* Where the document ends: at its end marker, if it has one. */
static size_t document_end(const struct yaml_text *doc)
{
    size_t marker = bytes_find(buf_view(&doc->text), BYTES("\n..."));
    return marker == NOT_FOUND ? buf_len(&doc->text) : marker + 1;
}

/* Makes what is missing below the spot, which is a map or empty. */
static void extend(struct yaml_text *doc, const struct spot *spot, const char *value, bool as_item)
{
    const struct yaml *node = spot->node;
    AUTO_BUF text = {0};

    if (node->is_flow) {
        write_flow(spot->missing, value, as_item, &text);
        append_in_flow(doc, node, buf_string(&text));
    } else if (node->kind == YAML_MAP) {
        write_block(spot->missing, value, as_item, (int)node->first->key->column, &text);
        insert_lines(doc, node->key ? node->end : document_end(doc), &text);
    } else if (!node->key) {
        write_block(spot->missing, value, as_item, 0, &text);
        insert_lines(doc, document_end(doc), &text);
    } else if (spot->in_flow) {
        buf_add_text(&text, *spot->missing ? "{" : "");
        write_flow(spot->missing, value, as_item, &text);
        buf_add_text(&text, *spot->missing ? "}" : "");
        replace(doc, node, buf_string(&text));
    } else {
        write_block(spot->missing, value, as_item, (int)node->key->column + 2, &text);
        insert_lines(doc, node->end, &text);
        splice(doc, node->key->end, node->end, ":"); /* it may have been written as null */
    }
}

bool yaml_edit_set(struct yaml_text *doc, strv path, const char *value, struct error *error)
{
    AUTO_SPOT spot = {0};
    if (!locate(doc, path, &spot, error))
        return false;

    if (*spot.missing)
        extend(doc, &spot, value, false);
    else
        replace(doc, spot.node, value);
    return true;
}

/* The offset of the dash before an item of a block list. */
static size_t dash_before(const struct yaml_text *doc, const struct yaml *item)
{
    for (size_t start = line_start(doc, item->start);; start = line_start(doc, start - 1)) {
        struct bytes line = bytes_from(buf_view(&doc->text), start);
        size_t indent = bytes_take_while(&line, is_blank).len;
        if (start == 0 || (bytes_starts(line, "-") && start + indent < item->start))
            return start + indent;
    }
}

bool yaml_edit_append(struct yaml_text *doc, strv path, const char *item, struct error *error)
{
    AUTO_SPOT spot = {0};
    if (!locate(doc, path, &spot, error))
        return false;

    const struct yaml *node = spot.node;
    AUTO_BUF text = {0};
    if (*spot.missing || node->kind == YAML_EMPTY) {
        extend(doc, &spot, item, true);
    } else if (node->kind == YAML_MAP) {
        return fail_usage(error, "%s:%u: this should be a list", doc->file, node->line);
    } else if (node->kind == YAML_TEXT) {
        buf_add_byte(&text, '[');
        yaml_write_scalar(bytes_of(node->text), &text);
        buf_printf(&text, ", %s]", item);
        replace(doc, node, buf_string(&text));
    } else if (node->is_flow) {
        append_in_flow(doc, node, item);
    } else {
        size_t dash = dash_before(doc, node->first);
        buf_printf(&text, "%*s- %s\n", (int)(dash - line_start(doc, dash)), "", item);
        insert_lines(doc, node->end, &text);
    }
    return true;
}

bool yaml_edit_append_all(struct yaml_text *doc, strv path, strv texts, struct error *error)
{
    for (; *texts; texts++) {
        AUTO_BUF item = {0};
        yaml_write_scalar(bytes_of(*texts), &item);
        if (!yaml_edit_append(doc, path, buf_string(&item), error))
            return false;
    }
    return true;
}

static size_t entry_start(const struct yaml *child)
{
    return child->key ? child->key->start : child->start;
}

static void remove_child(struct yaml_text *doc, const struct yaml *parent, const struct yaml *child)
{
    if (!parent->is_flow) {
        size_t start = child->key ? child->key->start : dash_before(doc, child);
        splice(doc, line_start(doc, start), next_line(doc, child->end), "%s", "");
        return;
    }

    /* One comma goes with it: the one that follows, or else the one before. */
    struct bytes rest = bytes_from(buf_view(&doc->text), child->end);
    size_t from = entry_start(child), to = child->end;
    bytes_take_while(&rest, is_space);
    if (bytes_skip(&rest, ",")) {
        bytes_take_while(&rest, is_blank);
        to = buf_len(&doc->text) - rest.len;
    } else {
        YAML_EACH (sibling, parent)
            if (sibling->next == child && sibling->line == child->line)
                from = sibling->end;
    }
    splice(doc, from, to, "%s", "");
}

bool yaml_edit_remove(struct yaml_text *doc, strv path, struct error *error)
{
    AUTO_SPOT spot = {0};
    if (!locate(doc, path, &spot, error))
        return false;
    if (!*spot.missing && spot.parent)
        remove_child(doc, spot.parent, spot.node);
    return true;
}

bool yaml_edit_remove_item(struct yaml_text *doc, strv path, size_t index, struct error *error)
{
    AUTO_SPOT spot = {0};
    if (!locate(doc, path, &spot, error))
        return false;
    if (*spot.missing)
        return true;
    if (spot.node->kind == YAML_TEXT)
        replace(doc, spot.node, "[]");

    YAML_EACH (item, spot.node)
        if (index-- == 0)
            remove_child(doc, spot.node, item);
    return true;
}

static bool is_plain_byte(int c)
{
    return is_alnum(c) || is_one_of(c, "._/-");
}

void yaml_write_scalar(struct bytes text, struct buf *out)
{
    bool starts_plainly = is_alnum(bytes_peek(text, 0)) || bytes_starts(text, "/");
    if (starts_plainly && bytes_all(text, is_plain_byte) && !bytes_is_nocase(text, "null"))
        buf_add(out, text);
    else
        json_quote(text, out);
}

void yaml_write_list(strv items, struct buf *out)
{
    buf_add_byte(out, '[');
    for (size_t i = 0; items && items[i]; i++) {
        buf_add_text(out, i ? ", " : "");
        yaml_write_scalar(bytes_of(items[i]), out);
    }
    buf_add_byte(out, ']');
}
