#include "sandbox-glue/copy/manifest.h"

#include <stdlib.h>

#include "base/file.h"

#define LARGEST_MANIFEST (1024 * MIB)
#define NANOSECONDS      UINT64_C(1000000000)

struct stamp stamp_of(const struct stat *status)
{
    return (struct stamp){status->st_ino, (uint64_t)status->st_size,
                          (uint64_t)status->st_ctim.tv_sec * NANOSECONDS +
                              (uint64_t)status->st_ctim.tv_nsec};
}

/* Where times are whole seconds, the sandbox may have written in the second of the copying. */
bool stamp_proves_unchanged(const struct stamp *stamp, const struct stat *status)
{
    struct stamp now = stamp_of(status);
    return stamp->inode == now.inode && stamp->size == now.size && stamp->changed == now.changed &&
           now.changed % NANOSECONDS != 0;
}

void manifest_add(struct buf *text, const struct manifest_entry *entry)
{
    const uint64_t numbers[] = {entry->version.mode, entry->stamp.inode, entry->stamp.size,
                                entry->stamp.changed};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        buf_add_digits(text, 16, numbers[i]);
        buf_add_byte(text, ' ');
    }
    buf_add_text(text, entry->version.id.hex);
    buf_add_byte(text, ' ');
    buf_add(text, bytes_at(entry->path, strlen(entry->path) + 1));
}

bool manifest_save(const struct copy *copy, struct bytes text, struct error *error)
{
    AUTO_STRING *path = copy_path(copy, "manifest");
    return file_replace(path, text, 0600, error);
}

static bool read_entry(struct bytes line, struct manifest_entry *entry)
{
    uint64_t numbers[4];
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (!bytes_to_number(bytes_cut(&line, ' '), 16, UINT64_MAX, &numbers[i]))
            return false;
    struct object_id id = object_id_of(bytes_cut(&line, ' '));
    *entry = (struct manifest_entry){
        line.ptr, {(unsigned)numbers[0], id}, .stamp = {numbers[1], numbers[2], numbers[3]}};
    return line.len;
}

bool manifest_load(const struct copy *copy, struct manifest *out, struct error *error)
{
    AUTO_STRING *path = copy_path(copy, "manifest");
    if (!file_read(path, LARGEST_MANIFEST, &out->text, error))
        return false;
    buf_string(&out->text);

    size_t count = 0;
    for (struct bytes rest = buf_view(&out->text); rest.len; bytes_cut(&rest, '\0'))
        count++;
    out->entries = reallocate(NULL, count + 1, sizeof *out->entries);
    for (struct bytes rest = buf_view(&out->text); rest.len; out->count++) {
        struct manifest_entry *entry = &out->entries[out->count];
        if (!read_entry(bytes_cut(&rest, '\0'), entry))
            return fail(error, "%s is damaged; the copy's files are in %s", path, copy->work);
        table_add(&out->by_path, bytes_of(entry->path), entry);
    }
    return true;
}

void manifest_free(struct manifest *manifest)
{
    table_free(&manifest->by_path);
    buf_free(&manifest->text);
    free(manifest->entries);
    *manifest = (struct manifest){0};
}
