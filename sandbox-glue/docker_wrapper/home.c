/* Hermes calls the wrapper for its browser with PATH and HOME alone, so those calls do not say
 * which profile and state they are for. The calls that do say so leave a note in the usual state
 * folder, and the others go by the state that has their container. */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/json.h"
#include "sandbox-glue/docker_wrapper/wrapper.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"

#define NOTES "~/.hermes/egress/homes"

static const char *const locating[] = {"HERMES_HOME", "HERMES_EGRESS_HOME", "TERMINAL_SANDBOX_DIR",
                                       NULL};

static char *note_path(void)
{
    AUTO_STRING *folder = path_resolve(NOTES, NULL);
    AUTO_STRING *label = container_home_label();
    return string_format("%s/%s.json", folder, strchr(label, '=') + 1);
}

/* The locating variables that are set, as absolute paths. */
static cJSON *describe_environment(void)
{
    cJSON *note = must(cJSON_CreateObject());
    for (strv name = locating; *name; name++) {
        const char *value = getenv(*name);
        AUTO_STRING *path = value && *value ? path_resolve(value, NULL) : NULL;
        if (path)
            json_add_text(note, *name, path);
    }
    return note;
}

/* A NULL note unsets them. */
static void adopt(const cJSON *note)
{
    for (strv name = locating; *name; name++)
        if (json_text(note, *name))
            setenv(*name, json_text(note, *name), true);
        else
            unsetenv(*name);
    state_relocate();
}

/* Only the browser needs it, so a home folder that cannot be written fails no other call. */
void wrapper_note_home(void)
{
    AUTO_JSON *note = describe_environment();
    AUTO_STRING *path = note_path();
    AUTO_STRING *folder = path_folder(path);
    AUTO_JSON *earlier = json_load(path);
    struct error unwritable;
    if (!json_first(note) || cJSON_Compare(earlier, note, true) ||
        !folder_make(folder, 0700, &unwritable))
        return;

    AUTO_FD lock = state_lock(&unwritable);
    if (lock >= 0 && !json_save(path, note, &unwritable))
        unlink(path);
}

void wrapper_forget_home(void)
{
    AUTO_STRING *path = note_path();
    unlink(path);
}

/* The engine's variables are missing from such a call too. */
static bool has_container(const char *container)
{
    AUTO_STRING *sandbox = wrapped_find(container);
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(sandbox);
    if (spec->exists)
        engine_of(spec);
    return spec->exists;
}

void wrapper_find_home(const char *container)
{
    AUTO_JSON *present = describe_environment();
    AUTO_STRING *folder = path_resolve(NOTES, NULL);
    AUTO_STRVEC notes = {0};
    if (json_first(present))
        return;

    folder_list(folder, &notes);
    for (strv path = strvec_items(&notes); *path; path++) {
        AUTO_JSON *note = json_load(*path);
        adopt(note);
        if (has_container(container))
            return;
    }
    adopt(NULL);
    has_container(container);
}
