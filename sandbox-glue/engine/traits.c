/* What an engine can enforce. */
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/json.h"
#include "base/platform.h"
#include "sandbox-glue/engine/engine.h"
#include "sandbox-glue/link/helper_path.h"
#include "state/folder.h"

#define KEPT_FOR DAYS(1)

static bool lists(const cJSON *object, const char *key, const char *item)
{
    AUTO_STRVEC items = {0};
    json_strvec(object, key, &items);
    return strv_has(strvec_items(&items), bytes_of(item));
}

/* An engine under another host name sees other paths, even on our kernel. */
static bool is_this_machine(const char *name, const char *kernel)
{
    struct utsname own;
    return uname(&own) == 0 && string_is(name, own.nodename) && string_is(kernel, own.release);
}

static bool is_sandboxed_runtime(const char *runtime)
{
    return bytes_has(bytes_of(runtime), "runsc") || bytes_has(bytes_of(runtime), "kata");
}

/* A port on loopback may be a tunnel. */
static bool is_remote(const char *engine, bool is_podman)
{
    AUTO_BUF endpoint = {0};
    struct error has_no_contexts;
    buf_add(&endpoint, bytes_of(getenv(is_podman ? "CONTAINER_HOST" : "DOCKER_HOST")));
    return (buf_len(&endpoint) || (!is_podman && engine_call(engine,
                                                             STRV("context", "inspect", "--format",
                                                                  "{{.Endpoints.docker.Host}}"),
                                                             &endpoint, &has_no_contexts))) &&
           bytes_has(buf_view(&endpoint), "://") && !bytes_starts(buf_view(&endpoint), "unix://");
}

static void read_podman(const cJSON *host, cJSON *out)
{
    bool is_rootless = json_flag(json_get(host, "security"), "rootless");
    bool has_cgroups = !is_rootless || string_is(json_text(host, "cgroupVersion"), "v2");
    json_add_flag(out, "podman", true);
    json_add_flag(out, "rootless", is_rootless);
    json_add_flag(out, "cpu", has_cgroups && lists(host, "cgroupControllers", "cpu"));
    json_add_flag(out, "memory", has_cgroups && lists(host, "cgroupControllers", "memory"));
    json_add_flag(out, "pids", has_cgroups && lists(host, "cgroupControllers", "pids"));
    json_add_number(out, "cores", json_number(host, "cpus"));
    json_add_text(out, "machine", json_text(host, "arch"));
    json_add_flag(out, "selinux", json_flag(json_get(host, "security"), "selinuxEnabled"));
    json_add_flag(out, "elsewhere",
                  !is_this_machine(json_text(host, "hostname"), json_text(host, "kernel")) ||
                      is_sandboxed_runtime(json_text(json_get(host, "ociRuntime"), "name")));
}

static void read_docker(const cJSON *info, cJSON *out)
{
    json_add_flag(out, "podman", false);
    json_add_flag(out, "rootless", lists(info, "SecurityOptions", "name=rootless"));
    json_add_flag(out, "cpu", json_flag(info, "CpuCfsQuota"));
    json_add_flag(out, "memory", json_flag(info, "MemoryLimit"));
    json_add_flag(out, "pids", json_flag(info, "PidsLimit"));
    json_add_number(out, "cores", json_number(info, "NCPU"));
    json_add_text(out, "machine", json_text(info, "Architecture"));
    json_add_flag(out, "selinux", lists(info, "SecurityOptions", "name=selinux"));
    json_add_flag(out, "snap",
                  bytes_starts(bytes_of(json_text(info, "DockerRootDir")), "/var/snap/"));
    json_add_flag(out, "elsewhere",
                  !is_this_machine(json_text(info, "Name"), json_text(info, "KernelVersion")) ||
                      string_is(json_text(info, "OperatingSystem"), "Docker Desktop") ||
                      is_sandboxed_runtime(json_text(info, "DefaultRuntime")));
}

/* It depends on the file system's mount options, which only a trial reveals. Some drivers take the
 * option and ignore it, so those that are not known to have quotas are not tried. */
static bool can_limit_disk(const char *engine, const char *image, struct bytes info)
{
    AUTO_BUF id = {0};
    struct error refused;
    if (!(bytes_has(info, "\"xfs\"") || bytes_has(info, "\"btrfs\"") ||
          bytes_has(info, "\"zfs\"")) ||
        bytes_has(info, "fuse-overlayfs") ||
        !engine_call(engine, STRV("create", "--storage-opt", "size=51200m", image, "true"), &id,
                     &refused))
        return false;
    AUTO_STRING *container = bytes_copy(bytes_trim(buf_view(&id)));
    return engine_call(engine, STRV("rm", "-v", container), NULL, &refused);
}

static bool ask_engine(const char *engine, const char *image, cJSON *entry, struct error *error)
{
    AUTO_BUF output = {0};
    if (!engine_call(engine, STRV("info", "--format", "{{json .}}"), &output, error))
        return fail_in(error, "the container engine does not say what it can enforce");

    AUTO_JSON *info = json_parse(buf_view(&output));
    if (json_get(info, "host"))
        read_podman(json_get(info, "host"), entry);
    else
        read_docker(info, entry);
    json_add_flag(entry, "disk", can_limit_disk(engine, image, buf_view(&output)));
    json_add_flag(entry, "remote", is_remote(engine, json_flag(entry, "podman")));
    json_add_number(entry, "asked", clock_wall());
    return true;
}

/* One client can reach several engines, a rootless one among them: `docker context use` switches.
 */
static char *identify(const char *engine)
{
    const char *folder = getenv("DOCKER_CONFIG"), *home = getenv("HOME");
    AUTO_STRING *path = folder ? path_join(folder, "config.json")
                               : path_join(home ? home : "/", ".docker/config.json");
    AUTO_JSON *settings = json_load(path);
    for (strv name = STRV("DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST"); *name; name++)
        if (bytes_of(getenv(*name)).len)
            return string_format("%s %s", engine, getenv(*name));

    const char *context = json_text(settings, "currentContext");
    return context ? string_format("%s %s", engine, context) : string_copy(engine);
}

/* The file's entry for this engine, made if it is missing. */
static cJSON *entry_for(const char *engine, cJSON **file)
{
    AUTO_STRING *key = identify(engine);
    *file = json_load(state_path(STATE_ENGINES));
    if (!cJSON_IsObject(*file)) {
        json_release(file);
        *file = must(cJSON_CreateObject());
    }
    cJSON *entry = cJSON_GetObjectItemCaseSensitive(*file, key);
    return cJSON_IsObject(entry) ? entry : must(cJSON_AddObjectToObject(*file, key));
}

/* It is only a memory, so a failure to keep it is no reason to stop. */
static bool keep(const cJSON *file)
{
    struct error error;
    AUTO_FD lock = state_lock(&error);
    return lock >= 0 && json_save(state_path(STATE_ENGINES), file, &error);
}

static bool is_recent(const cJSON *entry)
{
    millis age = clock_wall() - json_number(entry, "asked");
    return age >= 0 && age <= KEPT_FOR;
}

bool engine_traits(const char *engine, const char *image, struct engine_traits *out,
                   struct error *error)
{
    AUTO_JSON *file = NULL;
    cJSON *entry = entry_for(engine, &file);
    if (!is_recent(entry)) {
        if (!ask_engine(engine, image, entry, error))
            return false;
        keep(file);
    }

    *out = (struct engine_traits){json_flag(entry, "podman"),
                                  json_flag(entry, "rootless"),
                                  json_flag(entry, "cpu"),
                                  json_flag(entry, "memory"),
                                  json_flag(entry, "pids"),
                                  json_flag(entry, "disk"),
                                  (double)json_number(entry, "cores"),
                                  json_flag(entry, "elsewhere") || json_flag(entry, "remote"),
                                  json_flag(entry, "remote"),
                                  json_flag(entry, "selinux"),
                                  json_flag(entry, "snap"),
                                  NULL};
    out->is_elsewhere |= !platform_is_linux;
    return !out->is_elsewhere ||
           (out->machine = helper_machine(bytes_of(json_text(entry, "machine")), error)) ||
           fail_in(error, "the container engine");
}

bool engine_is_remote(const char *engine)
{
    AUTO_JSON *file = NULL;
    const cJSON *entry = entry_for(engine, &file);
    return is_recent(entry) ? json_flag(entry, "remote")
                            : is_remote(engine, bytes_has(bytes_of(path_name(engine)), "podman"));
}

bool engine_is_unreported(const char *engine, const char *topic)
{
    AUTO_JSON *file = NULL;
    cJSON *entry = entry_for(engine, &file);
    AUTO_STRVEC told = {0};
    if (lists(entry, "told", topic))
        return false;

    json_strvec(entry, "told", &told);
    STRVEC_ADD(&told, topic);
    json_add_strv(entry, "told", strvec_items(&told));
    keep(file);
    return true;
}
