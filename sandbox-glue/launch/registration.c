#include "sandbox-glue/launch/registration.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "proxy/ipc/control.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"

static bool call_about(enum control_request type, const char *sandbox, struct buf *reply,
                       struct error *error)
{
    struct buf request = {0};
    wire_put_text(&request, sandbox);
    return control_call(type, &request, reply, error);
}

static bool is_removed(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_nlink == 0;
}

int sandbox_lock_setup(const char *sandbox)
{
    AUTO_STRING *path = sandbox_path(sandbox, "setup.lock");
    for (;;) {
        AUTO_FD lock = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
        if (lock < 0 || flock(lock, LOCK_EX) != 0)
            return -1;
        if (!is_removed(lock))
            return take_fd(&lock);
    }
}

bool registration_claim(struct registration *registration, const char *name, struct error *error)
{
    registration->name = name ? string_copy(name) : string_format("run-%08x", randombytes_random());
    registration->is_alone = !sandbox_folder_is_claimed(registration->name);
    do { /* whoever we wait for may be removing it */
        release_fd(&registration->setup_lock);
        release_fd(&registration->lock);
        registration->lock = sandbox_folder_claim(registration->name, error);
        if (registration->lock < 0)
            return false;
        registration->setup_lock = sandbox_lock_setup(registration->name);
    } while (is_removed(registration->lock));
    if (registration->setup_lock < 0)
        return fail_errno(error, "cannot lock the sandbox %s", registration->name);

    sandbox_folder_note_use(registration->name);
    registration->spec = sandbox_spec_load(registration->name);

    if (!registration->spec->is_exclusive)
        return true;
    sandbox_spec_release(&registration->spec);
    return fail(error,
                "%s is running a command already, and a sandbox of its kind runs one at a time",
                registration->name);
}

/* A daemon of an earlier release makes the sandbox no CA, and its successor must not start to. */
static bool settle_authority(const struct registration *registration, struct error *error)
{
    AUTO_STRING *path = sandbox_path(registration->name, SANDBOX_CA_NAME);
    registration->spec->has_own_ca = file_exists(path);
    return sandbox_spec_save(registration->name, registration->spec, error);
}

bool registration_serve(struct registration *registration, struct error *error)
{
    struct sandbox_spec *spec = registration->spec;
    bool is_new = !spec->exists && !spec->created;
    spec->has_own_ca |= is_new;
    if (!spec->created)
        spec->created = clock_wall();
    return sandbox_spec_save(registration->name, spec, error) &&
           (spec->is_air_gap ||
            (call_about(CONTROL_OPEN_SANDBOX, registration->name, NULL, error) &&
             (!is_new || settle_authority(registration, error))));
}

void registration_restore(struct registration *registration, const struct sandbox_spec *spec)
{
    struct error error;
    sandbox_spec_release(&registration->spec);
    registration->spec = sandbox_spec_copy(spec);
    if (!registration_serve(registration, &error))
        log_line("%s", error.text);
}

void registration_ready(struct registration *registration)
{
    release_fd(&registration->setup_lock);
}

/* A daemon that is not running has nothing to tell, and withdraws the tokens when it next starts.
 */
static void ask_for_denied(enum control_request type, const char *sandbox, struct strvec *denied)
{
    AUTO_BUF reply = {0};
    struct error error;
    if (call_about(type, sandbox, &reply, &error) && denied)
        wire_strvec(&(struct wire){buf_view(&reply), false}, denied);
}

void registration_forget_denied(const struct registration *registration)
{
    if (registration->is_alone && registration->spec->is_durable)
        ask_for_denied(CONTROL_TAKE_DENIED, registration->name, NULL);
}

void sandbox_unlink(const char *sandbox, struct strvec *denied)
{
    ask_for_denied(CONTROL_CLOSE_SANDBOX, sandbox, denied);
}

void sandbox_forget(const char *sandbox)
{
    /* In this order, or it could be a successor of the same name that loses its link. */
    struct error error;
    sandbox_unlink(sandbox, NULL);
    AUTO_FD state = state_lock(&error);
    sandbox_folder_remove(sandbox, &state);
}

void registration_close(struct registration *registration, struct strvec *denied)
{
    const char *name = registration->name;
    if (denied)
        strvec_add_all(denied, strvec_items(&registration->denied));
    strvec_free(&registration->denied);
    if (registration->spec && registration->spec->is_durable) {
        if (denied)
            ask_for_denied(CONTROL_TAKE_DENIED, name, denied);
        sandbox_folder_note_use(name);
    } else if (registration->spec) {
        /* Another launcher may be waiting to make a sandbox of this name. */
        sandbox_unlink(name, denied);
        release_fd(&registration->lock);
        struct error error;
        AUTO_FD state = state_lock(&error);
        if (!sandbox_folder_is_claimed(name))
            sandbox_folder_remove(name, &state);
    }
    registration_ready(registration);
    release_fd(&registration->lock);
    sandbox_spec_release(&registration->spec);
    release_string(&registration->name);
}

bool sandbox_await_link(const char *sandbox, struct error *error)
{
    return call_about(CONTROL_AWAIT_LINK, sandbox, NULL, error);
}
