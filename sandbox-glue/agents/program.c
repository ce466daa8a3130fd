#include "sandbox-glue/agents/program.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/process.h"

enum { MOST_INTERPRETERS = 4 };

char *program_find(const struct preset *preset, struct error *error)
{
    const char *name = preset->settings.command[0];
    AUTO_STRING *found = strchr(name, '/') ? path_resolve(name, NULL) : process_find(name);
    char *real = found ? realpath(found, NULL) : NULL;
    if (!real && preset->install)
        error_set(error, false, "%s is not installed; run `%s`, or name an --image that has it",
                  name, preset->install);
    else if (!real)
        error_set(error, false, "%s is not installed; install it, or name an --image that has it",
                  name);
    return real;
}

static bool has(const char *folder, const char *name)
{
    AUTO_STRING *path = path_join(folder, name);
    return file_exists(path);
}

/* ~/.local has `bin` and `lib` too, but is no installation. */
static bool is_installation(const char *folder)
{
    return has(folder, "pyvenv.cfg") || has(folder, "conda-meta") ||
           string_is(path_name(folder), "node_modules") ||
           (has(folder, "bin") &&
            (has(folder, "lib") || has(folder, "libexec") || has(folder, "pkg/tool")) &&
            !string_is(path_name(folder), ".local") && !has(folder, ".git"));
}

/* The nearest one; but for Node the outermost, whose packages the inner ones use. */
static char *find_installation(const char *path)
{
    AUTO_STRING *home = path_resolve("~", NULL);
    const char *modules = strstr(path, "/node_modules/");
    char *folder = modules ? string_format("%.*s/node_modules", (int)(modules - path), path)
                           : path_folder(path);
    while (!path_beneath(home, folder) && !is_installation(folder)) {
        AUTO_STRING *inner = folder;
        folder = path_folder(inner);
    }
    if (path_beneath(home, folder))
        release_string(&folder);
    return folder;
}

/* A virtual environment has only a link to its Python. False if that is the system's. */
static bool add_with_python(struct installations *all, const char *root)
{
    AUTO_STRING *link = path_join(root, "bin/python");
    AUTO_STRING *python = has(root, "pyvenv.cfg") ? realpath(link, NULL) : NULL;
    AUTO_STRING *base = python ? find_installation(python) : NULL;
    installations_add(all, root, NULL);
    if (base)
        installations_add(all, base, NULL);
    return !python || !installations_is_system(all, python);
}

void program_add_installation(struct installations *all, const char *path)
{
    AUTO_STRING *parent = path_folder(path);
    if (string_is(path_name(path), "bin") && !installations_is_system(all, path) &&
        is_installation(parent))
        add_with_python(all, parent);
}

/* From its first line; or NULL. */
static char *interpreter_of(const char *program)
{
    char start[256];
    AUTO_FD file = open(program, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, start, sizeof start);
    struct bytes rest = bytes_at(start, size > 0 ? (size_t)size : 0), line = bytes_cut(&rest, '\n');
    if (!bytes_skip(&line, "#!"))
        return NULL;

    line = bytes_trim(line);
    struct bytes word = bytes_cut(&line, ' ');
    if (!bytes_ends(word, "/env"))
        return bytes_copy(word);
    do
        word = bytes_cut(&line, ' ');
    while (bytes_starts(word, "-"));
    AUTO_STRING *name = bytes_copy(word);
    return process_find(name);
}

static bool is_shell(const char *path)
{
    return strv_has(STRV("sh", "bash", "dash"), bytes_of(path_name(path)));
}

static bool add_file(struct installations *all, const char *path, struct strvec *folders, int depth)
{
    AUTO_STRING *real = realpath(path, NULL);
    if (!real || installations_is_system(all, path))
        return false;

    bool is_whole = true;
    for (strv each = STRV(path, real); *each; each++) {
        AUTO_STRING *root = installations_is_system(all, *each) ? NULL : find_installation(*each);
        if (root)
            is_whole &= add_with_python(all, root);
        installations_add(all, *each, NULL);
    }

    AUTO_STRING *interpreter = depth < MOST_INTERPRETERS ? interpreter_of(real) : NULL;
    AUTO_STRING *folder = path_folder(path);
    strvec_add_once(folders, bytes_of(folder));
    return (!interpreter || is_shell(interpreter) ||
            add_file(all, interpreter, folders, depth + 1)) &&
           is_whole;
}

bool program_add(struct installations *all, const struct preset *preset, const char *program,
                 struct strvec *folders)
{
    AUTO_STRING *folder = path_folder(program);
    bool is_whole = add_file(all, program, folders, 0);
    for (strv name = preset->companions; name && *name; name++) {
        AUTO_STRING *path = path_resolve(*name, folder);
        AUTO_STRING *environment = path_join(path, "venv");
        installations_add(all, path, NULL);
        is_whole &= add_with_python(all, environment);
    }
    return is_whole;
}
