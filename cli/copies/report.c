#include "cli/copies/report.h"

#include <stdlib.h>

#include "base/say.h"
#include "cli/output/display.h"

enum { WIDEST_NAME = 60, MOST_HELD_BACK = 20 };

static enum colour colour_of(struct bytes line)
{
    if (bytes_starts(line, "diff ") || bytes_starts(line, "+++ ") || bytes_starts(line, "--- "))
        return BOLD;
    return bytes_starts(line, "+")    ? GREEN
           : bytes_starts(line, "-")  ? RED
           : bytes_starts(line, "@@") ? FAINT
                                      : PLAIN;
}

bool report_patch(const struct copy *copy, const struct changes *changes, struct error *error)
{
    AUTO_GIT_PIPE patch = {0};
    AUTO_STRING *line = NULL;
    size_t capacity = 0;
    if (!changes->files.count)
        return true;
    if (!git_pipe_open(&patch, copy_git(copy, NO_BYTES),
                       STRV("-c", "core.quotePath=false", "diff-tree", "-p", "-M", copy->base,
                            changes->scan.tree),
                       false, error))
        return false;
    for (ssize_t length; (length = getline(&line, &capacity, patch.file)) > 0;) {
        struct bytes text = bytes_at(line, (size_t)length - (line[length - 1] == '\n'));
        fputs(colour(colour_of(text)), stdout);
        print_line_part(text);
        printf("%s\n", colour(PLAIN));
    }
    return git_pipe_close(&patch, error);
}

/* NULL for a file that needs none. */
static char *mark_of(const struct changes *changes, const char *path, bool is_deleted)
{
    const char *tool = changes_run_by(path);
    AUTO_STRVEC marks = {0};
    AUTO_BUF text = {0};
    if (tool)
        strvec_printf(&marks, "run on the host by %s", tool);
    if (!is_deleted && path_set_has(&changes->scan.with_tokens, bytes_of(path)))
        STRVEC_ADD(&marks, "holds a token");
    if (path_set_has(&changes->undoing, bytes_of(path)))
        STRVEC_ADD(&marks, "undoes your uncommitted work");
    strv_join(strvec_items(&marks), "; ", &text);
    return string_copy(marks.count ? buf_string(&text) : NULL);
}

struct row {
    int status; /* git's letter */
    struct bytes old_path, path, added, removed;
};

/* The two listings have the same files in the same order. A rename has both of its paths. */
static struct row take_row(struct bytes *statuses, struct bytes *counts)
{
    struct row row = {.status = bytes_peek(bytes_cut(statuses, '\0'), 0)};
    struct bytes numbers = bytes_cut(counts, '\0');
    row.added = bytes_cut(&numbers, '\t');
    row.removed = bytes_cut(&numbers, '\t');
    if (row.status == 'R') {
        row.old_path = bytes_cut(statuses, '\0');
        bytes_cut(counts, '\0');
        bytes_cut(counts, '\0');
    }
    row.path = bytes_cut(statuses, '\0');
    return row;
}

static void print_row(const struct row *row, size_t width, const char *mark)
{
    AUTO_STRING *name = row->status == 'R' ? string_format("%.*s -> %.*s", BYTES_ARG(row->old_path),
                                                           BYTES_ARG(row->path))
                                           : bytes_copy(row->path);
    printf(" %c ", row->status);
    print_column(bytes_of(name), width, false);
    if (bytes_is(row->added, "-"))
        printf("  binary");
    else
        printf("  %s+%.*s %s-%.*s%s", colour(GREEN), BYTES_ARG(row->added), colour(RED),
               BYTES_ARG(row->removed), colour(PLAIN));
    if (mark)
        printf("  %s! %s%s", colour(YELLOW), mark, colour(PLAIN));
    putchar('\n');
}

static bool list_as(const struct copy *copy, const struct changes *changes, const char *format,
                    struct buf *out, struct error *error)
{
    return !changes->files.count ||
           git_run(copy_git(copy, NO_BYTES),
                   STRV("diff-tree", "-r", "-z", "-M", format, copy->base, changes->scan.tree), out,
                   error);
}

bool report_files(const struct copy *copy, const struct changes *changes, size_t most,
                  struct error *error)
{
    AUTO_BUF statuses = {0};
    AUTO_BUF counts = {0};
    size_t width = 0, rows = 0, unlisted = 0;
    if (!list_as(copy, changes, "--name-status", &statuses, error) ||
        !list_as(copy, changes, "--numstat", &counts, error))
        return false;
    for (size_t i = 0; i < changes->files.count; i++)
        width = size_max(width, size_min(strlen(changes->files.items[i].path), WIDEST_NAME));

    for (struct bytes rest = buf_view(&statuses), numbers = buf_view(&counts); rest.len; rows++) {
        struct row row = take_row(&rest, &numbers);
        AUTO_STRING *mark = mark_of(changes, row.path.ptr, row.status == 'D');
        if (rows < most || mark)
            print_row(&row, width, mark);
        else
            unlisted++;
    }
    if (unlisted)
        printf("   and %zu more\n", unlisted);
    AUTO_STRING *summary = report_summary(changes);
    printf("%s: %s\n", copy->name, summary);
    return true;
}

void report_warnings(const struct changes *changes, bool with_marks)
{
    for (size_t i = 0; with_marks && i < changes->files.count; i++) {
        const struct difference *file = &changes->files.items[i];
        AUTO_STRING *mark = mark_of(changes, file->path, !file->new.mode);
        if (!mark)
            continue;
        printf("%s! ", colour(YELLOW));
        print_column(bytes_of(file->path), 0, false);
        printf(": %s%s\n", mark, colour(PLAIN));
    }
    for (size_t i = 0; i < size_min(changes->held_back.count, MOST_HELD_BACK); i++)
        say("%s was changed in the copy, but stays there: .env files, files that were left out, "
            "files over 256 MiB, submodules' commits and other worktrees are never applied",
            changes->held_back.items[i]);
    if (changes->commits.why_unread)
        say("the copy's commits cannot be read: %s", changes->commits.why_unread);
}

static void add_count(struct buf *text, size_t count, const char *noun, const char *rest)
{
    if (count)
        buf_printf(text, "%s%zu %s%s%s", buf_len(text) ? ", " : "", count, noun,
                   count == 1 ? "" : "s", rest);
}

char *report_summary(const struct changes *changes)
{
    AUTO_BUF text = {0};
    add_count(&text, changes->files.count, "file", " changed");
    add_count(&text, changes->held_back.count, "file", " held back");
    add_count(&text, changes->commits.count, "commit", "");
    add_count(&text, changes->commits.elsewhere, "commit", " on other branches or in the stash");
    return string_copy(buf_len(&text) ? buf_string(&text) : "no changes");
}
