#include "sandbox-glue/copy/store.h"

#include <openssl/evp.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"

struct object_id object_id_of(struct bytes hex)
{
    struct object_id id;
    snprintf(id.hex, sizeof id.hex, "%.*s", BYTES_ARG(hex));
    return id;
}

bool version_equal(const struct version *a, const struct version *b)
{
    return a->mode == b->mode && (a->mode == MODE_NONE || string_is(a->id.hex, b->id.hex));
}

unsigned version_mode(const struct stat *status)
{
    if (S_ISREG(status->st_mode))
        return status->st_mode & S_IXUSR ? MODE_PROGRAM : MODE_FILE;
    return S_ISLNK(status->st_mode) ? MODE_LINK : MODE_NONE;
}

static const EVP_MD *digest_of(const struct copy *copy)
{
    return string_is(copy->object_format, "sha256") ? EVP_sha256() : EVP_sha1();
}

struct object_id store_blob_id(const struct copy *copy, struct bytes data)
{
    char header[32];
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    int header_length = snprintf(header, sizeof header, "blob %zu", data.len) + 1;
    EVP_MD_CTX *context = must(EVP_MD_CTX_new());
    if (!EVP_DigestInit_ex(context, digest_of(copy), NULL) ||
        !EVP_DigestUpdate(context, header, (size_t)header_length) ||
        !EVP_DigestUpdate(context, data.ptr, data.len) ||
        !EVP_DigestFinal_ex(context, digest, &length))
        must(NULL);
    EVP_MD_CTX_free(context);

    struct object_id id;
    sodium_bin2hex(id.hex, sizeof id.hex, digest, length);
    return id;
}

bool store_add_blob(const struct copy *copy, struct git_pipe *writer, struct bytes data,
                    struct error *error)
{
    if (!writer->file &&
        !git_pipe_open(writer, copy_git(copy, NO_BYTES),
                       STRV("-c", "pack.compression=0", "fast-import", "--quiet", "--depth=0"),
                       true, error))
        return false;
    fprintf(writer->file, "blob\ndata %zu\n", data.len);
    return fwrite(data.ptr, 1, data.len, writer->file) == data.len || git_pipe_close(writer, error);
}

bool store_open_reader(const struct copy *copy, struct bytes ids, struct git_pipe *reader,
                       struct error *error)
{
    return git_pipe_open(reader, copy_git(copy, ids),
                         STRV("cat-file", "--buffer", "--batch=%(objectsize)"), false, error);
}

bool store_read_next(struct git_pipe *reader, size_t limit, struct buf *out)
{
    char line[128];
    uint64_t size;
    buf_clear(out);
    if (!fgets(line, sizeof line, reader->file) ||
        !bytes_to_number(bytes_trim(bytes_of(line)), 10, limit, &size))
        return false;
    buf_commit(out, fread(buf_reserve(out, size + 1), 1, size, reader->file));
    return buf_len(out) == size && fgetc(reader->file) == '\n';
}

void store_add_edit(struct buf *edits, const struct copy *copy, const char *path,
                    const struct version *version)
{
    if (version->mode == MODE_NONE)
        buf_printf(edits, "0 %0*d\t%s", 2 * EVP_MD_get_size(digest_of(copy)), 0, path);
    else
        buf_printf(edits, "%o %s\t%s", version->mode, version->id.hex, path);
    buf_add_byte(edits, '\0');
}

/* git passes over the paths that it would never check out, such as .GIT/config. */
char *store_make_tree(const struct copy *copy, const char *from, struct bytes edits,
                      struct error *error)
{
    AUTO_STRING *index = copy_path(copy, "index");
    AUTO_STRING *stale_lock = copy_path(copy, "index.lock");
    struct git git = {.own = copy->store, .index = index, .input = edits};
    unlink(index);
    unlink(stale_lock);
    if ((from && !git_run(git, STRV("read-tree", from), NULL, error)) ||
        !git_run(git, STRV("update-index", "-z", "--index-info"), NULL, error))
        return NULL;
    return git_line(git, STRV("write-tree", "--missing-ok"), error);
}

char *store_make_commit(const struct copy *copy, const char *tree, const char *parent,
                        const char *message, struct error *error)
{
    return git_line(copy_git(copy, bytes_of(message)),
                    STRV("commit-tree", tree, parent ? "-p" : NULL, parent), error);
}

static unsigned take_mode(struct bytes *line)
{
    unsigned mode = 0;
    for (struct bytes digits = bytes_cut(line, ' '); digits.len; bytes_take(&digits, 1))
        mode = mode * 8 + (unsigned)(bytes_peek(digits, 0) - '0');
    return mode;
}

/* Each is ":MODE MODE ID ID STATUS" and a path, which both end with a NUL. */
bool store_compare(const struct copy *copy, const char *old, const char *new,
                   struct differences *out, struct error *error)
{
    if (!git_run(copy_git(copy, NO_BYTES), STRV("diff-tree", "-r", "-z", "--no-renames", old, new),
                 &out->text, error))
        return false;

    size_t fields = 0;
    for (struct bytes rest = buf_view(&out->text); rest.len; bytes_cut(&rest, '\0'))
        fields++;
    out->items = reallocate(NULL, fields / 2 + 1, sizeof *out->items);
    for (struct bytes rest = buf_view(&out->text); bytes_skip(&rest, ":");) {
        struct bytes line = bytes_cut(&rest, '\0');
        struct difference *difference = &out->items[out->count++];
        difference->old.mode = take_mode(&line);
        difference->new.mode = take_mode(&line);
        difference->old.id = object_id_of(bytes_cut(&line, ' '));
        difference->new.id = object_id_of(bytes_cut(&line, ' '));
        difference->path = bytes_cut(&rest, '\0').ptr;
    }
    return true;
}

void differences_free(struct differences *differences)
{
    free(differences->items);
    buf_free(&differences->text);
    *differences = (struct differences){0};
}

bool store_init(const struct copy *copy, const char *path, bool is_bare, struct error *error)
{
    AUTO_STRING *info = path_join(path, "info");
    AUTO_STRING *work_tree = is_bare ? NULL : path_folder(path);
    return folder_make(info, 0755, error) &&
           git_run((struct git){.folder = work_tree, .own = path},
                   STRV("init", "-q", "--template=", "--initial-branch=main", "--object-format",
                        copy->object_format, is_bare ? "--bare" : NULL),
                   NULL, error);
}
