#include "sandbox-glue/workspace/git.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/file.h"
#include "base/platform.h"

#define MOST_OUTPUT (1024 * MIB)

/* A hook or an alias may have set the others for another repository. */
static bool is_inherited(struct git git, struct bytes entry)
{
    return !bytes_starts(entry, "GIT_") || bytes_starts(entry, "GIT_EXEC_PATH=") ||
           (!git.own && bytes_starts(entry, "GIT_CONFIG_"));
}

static void describe(struct git git, strv arguments, struct strvec *argv, struct strvec *variables)
{
    for (strv entry = (strv)environ; *entry; entry++)
        if (is_inherited(git, bytes_of(*entry)))
            STRVEC_ADD(variables, *entry);
    STRVEC_ADD(variables, "GIT_OPTIONAL_LOCKS=0");
    STRVEC_ADD(argv, "git", "-c", "core.fsmonitor=false", "-c", "gc.auto=0", "-c",
               "maintenance.auto=false");
    if (git.own) {
        STRVEC_ADD(variables, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null",
                   "GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1");
        STRVEC_ADD(argv, "-c", "core.attributesFile=/dev/null", "-c",
                   "core.excludesFile=/dev/null");
        strvec_printf(variables, "GIT_DIR=%s", git.own);
    }
    if (git.work_tree)
        strvec_printf(variables, "GIT_WORK_TREE=%s", git.work_tree);
    if (git.index)
        strvec_printf(variables, "GIT_INDEX_FILE=%s", git.index);
    strvec_add_all(argv, arguments);
}

static int file_holding(struct bytes data, struct error *error)
{
    AUTO_FD file = platform_memory_file();
    if (file >= 0 && fd_write(file, data) && lseek(file, 0, SEEK_SET) == 0)
        return take_fd(&file);
    error_set_errno(error, "cannot start git");
    return -1;
}

static const char *folder_of(struct git git)
{
    return git.folder ? git.folder : git.work_tree ? git.work_tree : "/";
}

static bool fail_to_start(struct error *error)
{
    AUTO_STRING *program = process_find("git");
    return !program && fail(error, "git is not installed; on Debian it is in the package git");
}

static bool fail_as_said(struct bytes said, struct error *error)
{
    return fail(error, "git: %.*s", BYTES_ARG(said.len ? bytes_trim(said) : BYTES("it failed")));
}

bool git_run(struct git git, strv arguments, struct buf *out, struct error *error)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC variables = {0};
    AUTO_CAPTURE capture = {.most_output = MOST_OUTPUT};
    AUTO_FD input = file_holding(git.input, error);
    describe(git, arguments, &argv, &variables);
    struct child child = {strvec_items(&argv), .environment = strvec_items(&variables),
                          .folder = folder_of(git), .in = CHILD_FD(input)};
    if (input < 0 || !capture_run(&child, &capture, error))
        return fail_to_start(error);
    if (capture.exit_code > (git.may_say_no ? 1 : 0))
        return fail_as_said(buf_view(&capture.errors), error);
    if (out)
        buf_add(out, buf_view(&capture.output));
    return true;
}

char *git_line(struct git git, strv arguments, struct error *error)
{
    AUTO_BUF out = {0};
    if (!git_run(git, arguments, &out, error))
        return NULL;
    struct bytes text = buf_view(&out);
    return bytes_copy(bytes_first(text, text.len - bytes_ends(text, "\n")));
}

bool git_pipe_open(struct git_pipe *pipe, struct git git, strv arguments, bool is_written,
                   struct error *error)
{
    int ends[2];
    AUTO_FD errors = file_holding(NO_BYTES, error);
    AUTO_FD input = file_holding(git.input, error);
    if (errors < 0 || input < 0 || !platform_pipe(ends, BLOCKING))
        return fail_errno(error, "cannot start git");
    AUTO_FD ours = ends[is_written];
    AUTO_FD theirs = ends[!is_written];

    AUTO_STRVEC argv = {0};
    AUTO_STRVEC variables = {0};
    describe(git, arguments, &argv, &variables);
    struct child child = {strvec_items(&argv),
                          .environment = strvec_items(&variables),
                          .folder = folder_of(git),
                          .in = CHILD_FD(is_written ? theirs : input),
                          .out = is_written ? CHILD_NULL : CHILD_FD(theirs),
                          .err = CHILD_FD(errors)};
    if (!process_start(&child, &pipe->pid, error))
        return fail_to_start(error);
    pipe->file = must(fdopen(take_fd(&ours), is_written ? "w" : "r"));
    pipe->errors = take_fd(&errors);
    return true;
}

bool git_pipe_close(struct git_pipe *pipe, struct error *error)
{
    if (!pipe->file)
        return true;
    AUTO_FD errors = pipe->errors;
    AUTO_BUF said = {0};
    bool is_whole = !ferror(pipe->file);
    is_whole &= fclose(pipe->file) == 0;
    pipe->file = NULL;
    if (process_wait(pipe->pid) == 0 && is_whole)
        return true;
    if (lseek(errors, 0, SEEK_SET) != 0 || !fd_read(errors, MIB, &said))
        buf_clear(&said);
    return fail_as_said(buf_view(&said), error);
}

void git_pipe_abandon(struct git_pipe *pipe)
{
    struct error unwanted;
    if (pipe->file && kill(pipe->pid, SIGTERM) == 0 && git_pipe_close(pipe, &unwanted))
        return;
}

bool git_is_top(const char *folder)
{
    AUTO_STRING *git = path_join(folder, ".git");
    AUTO_STRING *head = path_join(git, "HEAD");
    return file_exists(folder_exists(git) ? head : git);
}

char *git_find_top(const char *folder)
{
    if (git_is_top(folder))
        return string_copy(folder);
    AUTO_STRING *parent = path_folder(folder);
    return string_is(parent, folder) ? NULL : git_find_top(parent);
}

static void write_quoted(struct bytes text, struct buf *out)
{
    buf_add_byte(out, '"');
    for (int c; (c = bytes_peek(bytes_take(&text, 1), 0)) >= 0;) {
        if (is_one_of(c, "\"\\\n"))
            buf_add_byte(out, '\\');
        buf_add_byte(out, c == '\n' ? 'n' : c);
    }
    buf_add_byte(out, '"');
}

void git_write_setting(struct bytes key, struct bytes value, struct buf *config)
{
    struct bytes section = bytes_cut(&key, '.');
    const char *dot = bytes_last_of(key, '.');
    buf_printf(config, "[%.*s%s", BYTES_ARG(section), dot ? " " : "");
    if (dot) {
        write_quoted(bytes_take(&key, (size_t)(dot - key.ptr)), config);
        bytes_take(&key, 1);
    }
    buf_printf(config, "]\n\t%.*s = ", BYTES_ARG(key));
    write_quoted(value, config);
    buf_add_byte(config, '\n');
}

void git_write_identity(const char *folder, struct buf *config)
{
    AUTO_BUF found = {0};
    struct error none;
    if (!git_run((struct git){.folder = folder},
                 STRV("config", "-z", "--get-regexp", "^user\\.(name|email)$"), &found, &none))
        return;
    for (struct bytes rest = buf_view(&found); rest.len;) {
        struct bytes value = bytes_cut(&rest, '\0'), key = bytes_cut(&value, '\n');
        git_write_setting(key, value, config);
    }
}
