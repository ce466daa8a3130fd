#include "sandbox-glue/engine/flags.h"

#include <stdlib.h>

#include "base/encoding.h"
#include "base/file.h"
#include "config/values.h"

#define WHY_NETWORK "it gives the sandbox a way around the proxy"
#define WHY_HOST    "it gives the sandbox a hold on the host"
#define WHY_PORTS   "a sandbox has no network; use `hermes-egress run -p` or `sandbox publish`"

struct rule {
    const char *names; /* each between spaces */
    bool takes_value;

    /* NULL passes it on. */
    bool (*handle)(const char *flag, const char *value, struct engine_flags *out,
                   struct error *error);
    const char *objection;
};

static bool is_among(const char *list, struct bytes word)
{
    AUTO_STRING *padded = string_format(" %.*s ", BYTES_ARG(word));
    return !bytes_has(word, " ") && strcasestr(list, padded);
}

static bool pass(const char *flag, const char *value, struct engine_flags *out,
                 UNUSED struct error *error)
{
    STRVEC_ADD(&out->passed, flag, value);
    return true;
}

static bool refuse_flag(const char *flag, const char *value, const char *why, struct error *error)
{
    return fail_usage(error, "%s%s%s is refused: %s", flag, value ? " " : "",
                      value ? value_shown(value) : "", why);
}

/* Flags that are harmless with some values only. */
static bool pass_if_harmless(const char *flag, const char *value, struct engine_flags *out,
                             struct error *error)
{
    static const struct {
        const char *flag, *values;
    } harmless[] = {
        {"--cap-add", " CHOWN DAC_OVERRIDE FOWNER FSETID SETUID SETGID SETFCAP SETPCAP KILL "
                      "NET_BIND_SERVICE SYS_CHROOT SYS_NICE SYS_PTRACE IPC_LOCK AUDIT_WRITE "},
        {"--security-opt", " no-new-privileges no-new-privileges:true no-new-privileges=true "},
        {"--ipc", " private none "},
        {"--cgroupns", " private "},
        {"--userns", " keep-id auto "},
        {"--runtime", " runc crun nvidia runsc "},
        {"--log-driver", " none local json-file journald k8s-file "},
    };
    struct bytes word = bytes_of(value);
    bytes_skip_nocase(&word, "CAP_");
    for (size_t i = 0; i < COUNT(harmless); i++)
        if (string_is(flag, harmless[i].flag) && is_among(harmless[i].values, word))
            return pass(flag, value, out, error);
    return refuse_flag(flag, value, WHY_HOST, error);
}

static bool take_network(const char *flag, const char *value, struct engine_flags *out,
                         struct error *error)
{
    out->is_air_gap = string_is(value, "none");
    return out->is_air_gap || refuse_flag(flag, value, WHY_NETWORK, error);
}

/* Without a source it is an anonymous volume, which holds nothing of the host. */
static bool take_volume(const char *flag, const char *value, struct engine_flags *out,
                        struct error *error)
{
    if (!strchr(value, ':'))
        return pass(flag, value, out, error);
    STRVEC_ADD(&out->volumes, value);
    return true;
}

static bool take_mount(const char *flag, const char *value, struct engine_flags *out,
                       struct error *error)
{
    struct bytes type = BYTES("volume"), source = NO_BYTES, target = NO_BYTES;
    bool is_read_only = false;
    AUTO_STRVEC seen = {0};

    /* The engines read it as one line of CSV, and differ on which of two values holds. */
    if (strpbrk(value, "\"\r\n"))
        return refuse_flag(flag, NULL, "quotes and line breaks in it cannot be checked; use -v",
                           error);
    for (struct bytes rest = bytes_of(value); rest.len;) {
        struct bytes setting = bytes_cut(&rest, ','), key = bytes_cut(&setting, '=');
        const char *field = is_among(" type ", key)         ? "type"
                            : is_among(" source src ", key) ? "source"
                                                            : NULL;
        if (field && strv_has(strvec_items(&seen), bytes_of(field)))
            return refuse_flag(flag, value, "it has two types or two sources", error);
        STRVEC_ADD(&seen, field);

        if (string_is(field, "type"))
            type = setting;
        else if (field)
            source = setting;
        else if (is_among(" target destination dst ", key))
            target = setting;
        else if (is_among(" readonly ro ", key))
            is_read_only = !is_among(" false 0 ", setting);
        else if (!is_among(" tmpfs-size tmpfs-mode consistency ", key))
            return refuse_flag(flag, value, "only type, source, target and readonly can be checked",
                               error);
    }

    if (source.len == 0 && (bytes_is(type, "tmpfs") || bytes_is(type, "volume")))
        return pass(flag, value, out, error);
    if (!is_among(" bind volume ", type) || bytes_has(source, ":") || bytes_has(target, ":"))
        return refuse_flag(flag, value, "only bind, volume and tmpfs mounts can be checked", error);
    strvec_printf(&out->volumes, "%.*s:%.*s%s", BYTES_ARG(source), BYTES_ARG(target),
                  is_read_only ? ":ro" : "");
    return true;
}

static bool take_variable(UNUSED const char *flag, const char *value, struct engine_flags *out,
                          UNUSED struct error *error)
{
    STRVEC_ADD(&out->variables, value);
    return true;
}

/* The engines' own format: a line is NAME or NAME=VALUE, and nothing is quoted. */
static bool take_env_file(UNUSED const char *flag, const char *value, struct engine_flags *out,
                          struct error *error)
{
    AUTO_BUF file = GUARDED_BUF;
    AUTO_BUF text = GUARDED_BUF;
    if (!file_read(value, MIB, &file, error))
        return false;

    text_normalize(buf_view(&file), &text);
    for (struct bytes rest = buf_view(&text); rest.len;) {
        struct bytes line = bytes_cut(&rest, '\n');
        bytes_take_while(&line, is_blank);
        if (line.len && !bytes_starts(line, "#"))
            strvec_add(&out->from_files, line);
    }
    return true;
}

static bool take_text(const char *flag, const char *value, struct engine_flags *out,
                      struct error *error)
{
    char **slot = string_is(flag, "--name")         ? &out->name
                  : string_is(flag, "--entrypoint") ? &out->entrypoint
                                                    : &out->user;
    free(*slot);
    *slot = string_copy(value);
    return slot != &out->user || pass(flag, value, out, error);
}

static bool note_switch(const char *flag, const char *value, struct engine_flags *out,
                        struct error *error)
{
    out->is_read_only |= string_is(flag, "--read-only");
    out->is_interactive |= strv_has(STRV("-i", "--interactive"), bytes_of(flag));
    if (strv_has(STRV("-d", "--detach"), bytes_of(flag)))
        return out->detaches = true; /* not passed on, since `create` would not take it */
    return pass(flag, value, out, error);
}

static bool note_pull(const char *flag, const char *value, struct engine_flags *out,
                      struct error *error)
{
    out->never_pulls = string_is(value, "never");
    return pass(flag, value, out, error);
}

/* clang-format off */
static const struct rule rules[] = {
    {" -t --tty --rm --init -q --quiet --no-healthcheck --oom-kill-disable "
     "--sig-proxy ", .takes_value = false},
    {" -d --detach -i --interactive --read-only ", false, .handle = note_switch},
    {" -w --workdir -l --label -h --hostname --domainname --add-host --tmpfs --shm-size --cap-drop "
     "--cpus -c --cpu-shares --cpu-period --cpu-quota --cpuset-cpus --cpuset-mems -m --memory "
     "--memory-swap --memory-reservation --memory-swappiness --pids-limit --blkio-weight --ulimit "
     "--oom-score-adj --storage-opt --gpus --group-add --restart --stop-signal --stop-timeout "
     "--platform --detach-keys -a --attach --health-cmd --health-interval --health-retries "
     "--health-timeout --health-start-period ", .takes_value = true},
    {" --cap-add --security-opt --ipc --cgroupns --userns --runtime --log-driver ", true,
     .handle = pass_if_harmless},
    {" --pull ", true, .handle = note_pull},
    {" --network --net ", true, .handle = take_network},
    {" -v --volume ", true, .handle = take_volume},
    {" --mount ", true, .handle = take_mount},
    {" -e --env ", true, .handle = take_variable},
    {" --env-file ", true, .handle = take_env_file},
    {" --name --entrypoint -u --user ", true, .handle = take_text},
    {" --privileged --pid --uts --device --device-cgroup-rule --volumes-from --volume-driver "
     "--cgroup-parent --use-api-socket --env-host --secret --rootfs --pod --preserve-fds ",
     .objection = WHY_HOST},
    {" --dns --dns-search --dns-option --link --ip --ip6 --network-alias --sysctl --log-opt ",
     .objection = WHY_NETWORK},
    {" -p --publish -P --publish-all --expose ", .objection = WHY_PORTS},
};
/* clang-format on */

static const struct rule *rule_for(const char *flag, struct error *error)
{
    AUTO_STRING *padded = string_format(" %s ", flag);
    for (size_t i = 0; i < COUNT(rules) && !strchr(flag, ' '); i++)
        if (strstr(rules[i].names, padded))
            return !rules[i].objection || refuse_flag(flag, NULL, rules[i].objection, error)
                       ? &rules[i]
                       : NULL;
    refuse_flag(value_shown(flag), NULL, "it is not known to leave the isolation intact", error);
    return NULL;
}

/* Consumes one flag from the front of a word, and its value from there or from `argv`. */
static bool parse_one(struct bytes *word, bool is_long, strv *argv, struct engine_flags *out,
                      struct error *error)
{
    struct bytes name = is_long ? bytes_take_until(word, "=") : bytes_take(word, 1);
    AUTO_STRING *flag = string_format("%s%.*s", is_long ? "--" : "-", BYTES_ARG(name));
    const struct rule *rule = rule_for(flag, error);
    if (!rule)
        return false;

    bool has_equals = bytes_skip(word, "=");
    if (!rule->takes_value) {
        struct bytes setting = has_equals ? bytes_take(word, word->len) : BYTES("true");
        if (!is_among(" true 1 ", setting)) {
            strvec_printf(&out->passed, "%s=%.*s", flag, BYTES_ARG(setting));
            return is_among(" false 0 ", setting) ||
                   fail_usage(error, "%s takes true or false", flag);
        }
        return (rule->handle ? rule->handle : pass)(flag, NULL, out, error);
    }

    const char *value = has_equals || word->len ? bytes_take(word, word->len).ptr
                        : **argv                ? *(*argv)++
                                                : NULL;
    return value ? (rule->handle ? rule->handle : pass)(flag, value, out, error)
                 : fail_usage(error, "%s needs a value", flag);
}

bool engine_flags_parse(strv argv, struct engine_flags *out, struct error *error)
{
    while (argv && *argv && (*argv)[0] == '-' && (*argv)[1]) {
        struct bytes word = bytes_from(bytes_of(*argv++), 1);
        bool is_long = bytes_skip(&word, "-");
        if (word.len == 0)
            break;
        while (word.len)
            if (!parse_one(&word, is_long, &argv, out, error))
                return false;
    }
    strvec_add_all(&out->operands, argv);

    /* -e overrides a file, wherever it stands. */
    strvec_add_all(&out->from_files, strvec_items(&out->variables));
    strvec_free(&out->variables);
    out->variables = out->from_files;
    out->from_files = (struct strvec){0};
    return true;
}

void engine_flags_free(struct engine_flags *flags)
{
    strvec_free(&flags->passed);
    strvec_free(&flags->volumes);
    strvec_free(&flags->variables);
    strvec_free(&flags->from_files);
    strvec_free(&flags->operands);
    free(flags->name);
    free(flags->entrypoint);
    free(flags->user);
}
