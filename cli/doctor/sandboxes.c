/* Which sandbox `doctor` tries, and with what image. */
#include <stdlib.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/file.h"
#include "base/platform.h"
#include "cli/doctor/doctor.h"
#include "sandbox-glue/backends/docker.h"
#include "sandbox-glue/link/foreground.h"

static bool has_no_key(const struct snapshot *snapshot, struct bytes report, struct error *error)
{
    for (size_t i = 0; i < snapshot->keyring.count; i++) {
        const struct secret *key = snapshot->keyring.keys[i].secret;
        if (key && secret_length(key) >= 8 && secret_find_in(key, report) != NOT_FOUND)
            return fail(error,
                        "the key of %s is in the sandbox's environment; if the image has it "
                        "built in, use another image, and replace that key",
                        snapshot->config->credentials.items[i].name);
    }
    return true;
}

/* The helper needs nothing of an image, so an empty one will do, and nothing has to be pulled. */
static char *import_empty_image(const char *engine, struct error *error)
{
    static const char empty_archive[1024];
    char *name = string_format("localhost/hermes-egress-doctor:%ld", (long)getpid());
    AUTO_FD archive = platform_memory_file();
    AUTO_BUF ignored = {0};
    struct child import = {STRV(engine, "import", "-", name), .in = CHILD_FD(archive)};
    if (!fd_write(archive, bytes_at(empty_archive, sizeof empty_archive)) ||
        lseek(archive, 0, SEEK_SET) != 0)
        error_set_errno(error, "cannot make an image");
    else if (capture_output(&import, &ignored, error))
        return name;
    free(name);
    return NULL;
}

struct made_image {
    const char *engine, *name;
};

/* A container that an interruption has left may still be on its way out. */
static void remove_abandoned_image(const void *what)
{
    const struct made_image *image = what;
    for (int i = 0; i < 10 && !engine_try(image->engine, STRV("rmi", image->name)); i++)
        clock_sleep(SECONDS(1));
}

static void try_sandbox(const char *engine, strv flags, const struct snapshot *serving)
{
    struct error error;
    AUTO_BUF report = {.care = BUF_WIPED};
    if (serving)
        doctor_note(doctor_probe(flags, &report, &error) &&
                        has_no_key(serving, buf_view(&report), &error),
                    "a sandbox starts with your settings, and holds none of your keys", &error);
    doctor_prove(engine, flags);
}

static void try_image(const struct config *config, const char *engine, const char *image,
                      const struct snapshot *serving)
{
    bool is_podman = bytes_has(bytes_of(strrchr(engine, '/')), "podman");
    try_sandbox(engine,
                STRV("--backend", is_podman ? "podman" : "docker", "--image", image, "--link",
                     config->sandbox.forces_stream ? "stream" : "auto"),
                serving);
}

static void try_empty_image(const struct config *config, const char *engine, const char *image,
                            const struct snapshot *serving)
{
    struct made_image made = {engine, image};
    struct cleanup_process cleanup_process = cleanup_process_start(remove_abandoned_image, &made);
    try_image(config, engine, image, serving);
    if (!engine_try(engine, STRV("rmi", image)))
        doctor_remark("the image %s is left behind", image);
    cleanup_process_stop(&cleanup_process);
}

static void check_containers(const struct config *config, const struct snapshot *serving,
                             const char *named)
{
    struct error error;
    AUTO_STRING *engine =
        engine_find(config, string_is(config->sandbox.backend, "podman") ? "podman" : NULL, &error);
    bool answers = engine && engine_answers(engine, &error);
    doctor_note(answers, "a container engine answers", &error);
    if (!answers)
        return;

    CLEANUP(image_free) struct image found = {0};
    AUTO_STRING *usual = named ? string_copy(named) : docker_default_image(config, &error);
    bool is_here = usual && engine_inspect_image(engine, usual, &found, &error);
    AUTO_STRING *empty = is_here || named ? NULL : import_empty_image(engine, &error);
    const char *image = is_here ? usual : empty;
    if (named && !is_here)
        error_set(&error, false, "`doctor` pulls nothing; run: %s pull %s", engine, named);
    if (!doctor_note(image,
                     is_here || named ? "the image is here"
                                      : "an empty image stands in for one that is not pulled yet",
                     &error))
        return;

    (empty ? try_empty_image : try_image)(config, engine, image, serving);
}

/* Apptainer would fetch an image that is not a file. */
static void check_engineless(const struct config *config, const struct backend *backend,
                             const struct snapshot *serving, const char *named)
{
    struct error error;
    bool needs_image = backend->takes & TAKES_IMAGE;
    AUTO_STRING *image = named ? string_copy(named) : docker_default_image(config, &error);
    if (needs_image && !(image && file_exists(image)))
        doctor_remark("%s is not tried, since `doctor` pulls nothing; name an image file with "
                      "--image",
                      backend->name);
    else
        try_sandbox(NULL, STRV("--backend", backend->name, needs_image ? "--image" : NULL, image),
                    serving);
}

void doctor_check_sandboxes(const struct config *config, const struct snapshot *serving,
                            bool serves_hermes, const char *image)
{
    struct error error;
    CLEANUP(plan_free) struct plan plan = {config, .backend = config->sandbox.backend};
    const struct backend *backend = backend_choose(&plan, &error);
    if (!backend) {
        doctor_note(false, "sandbox.backend is known", &error);
        return;
    }
    for (strv notice = strvec_items(&plan.notices); *notice; notice++)
        doctor_remark("%s", *notice);

    if (serves_hermes || backend->takes & TAKES_ENGINE)
        check_containers(config, serving, image);
    else if (backend->takes & TAKES_MOUNTS)
        check_engineless(config, backend, serving, image);
    else
        doctor_remark("the %s backend makes no sandbox here, so no boundary is tried; `run` says "
                      "when egress is not enforced",
                      backend->name);
}
