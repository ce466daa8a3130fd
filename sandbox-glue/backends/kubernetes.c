/* The kubernetes backend: a pod for each command, made and reached through the user's kubectl. */
#include <sodium.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/platform.h"
#include "base/say.h"
#include "sandbox-glue/backends/docker.h"
#include "sandbox-glue/backends/helper_command.h"
#include "sandbox-glue/link/foreground.h"

#define USUAL_LIFE HOURS(12)
#define START_TIME MINUTES(5)
#define LABEL      "\"hermes-egress/sandbox\": \"true\""

enum { GLANCE = 300 };

/* One policy serves every pod and stays, so no pod is ever without it. */
static const char policy[] =
    "apiVersion: networking.k8s.io/v1\n"
    "kind: NetworkPolicy\n"
    "metadata: {name: hermes-egress-deny-all}\n"
    "spec: {podSelector: {matchLabels: {" LABEL "}}, policyTypes: [Ingress, Egress]}\n";

/* It meets the "restricted" Pod Security Standard. */
#define POD                                                                                        \
    "apiVersion: v1\n"                                                                             \
    "kind: Pod\n"                                                                                  \
    "metadata: {name: %s, labels: {" LABEL "}}\n"                                                  \
    "spec:\n"                                                                                      \
    "  restartPolicy: Never\n"                                                                     \
    "  activeDeadlineSeconds: %ld\n"                                                               \
    "  terminationGracePeriodSeconds: 1\n"                                                         \
    "  automountServiceAccountToken: false\n"                                                      \
    "  enableServiceLinks: false\n"                                                                \
    "  dnsPolicy: None\n"                                                                          \
    "  dnsConfig: {nameservers: [127.0.0.1]}\n"                                                    \
    "  securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000,\n"                 \
    "    seccompProfile: {type: RuntimeDefault}}\n"                                                \
    "  volumes: [{name: tmp, emptyDir: {}}, {name: home, emptyDir: {}}]\n"                         \
    "  containers:\n"                                                                              \
    "  - name: sandbox\n"                                                                          \
    "    image: %s\n"                                                                              \
    "    command: [sleep, \"%ld\"]\n"                                                              \
    "    env: [{name: HOME, value: /home/sandbox}]\n"                                              \
    "    workingDir: /home/sandbox\n"                                                              \
    "    volumeMounts: [{name: tmp, mountPath: /tmp}, {name: home, mountPath: /home/sandbox}]\n"   \
    "    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}\n"        \
    "    resources: {limits: {%s}, requests: {ephemeral-storage: \"0\"}}\n"

struct pod {
    const char *kubectl, *name;
};

static bool prepare(struct plan *plan, struct error *error)
{
    if (!(plan->engine = process_find("kubectl")))
        return fail(
            error,
            "kubectl is not installed; the kubernetes backend uses it, with its current context");
    return plan_need_command(plan, error) &&
           (plan->image_name = docker_default_image(plan->config, error));
}

static bool submit(const char *kubectl, const char *verb, const char *manifest, struct error *error)
{
    AUTO_FD file = platform_memory_file();
    AUTO_BUF ignored = {0};
    if (file < 0 || !fd_write(file, bytes_of(manifest)) || lseek(file, 0, SEEK_SET) != 0)
        return fail_errno(error, "cannot write a manifest");
    return capture_output(
        &(struct child){STRV(kubectl, verb, "--filename=-"), .in = CHILD_FD(file)}, &ignored,
        error);
}

static bool create(const struct plan *plan, const struct pod *pod, struct error *error)
{
    const struct sandbox_settings *settings = &plan->config->sandbox;
    long seconds = (long)(plan_longest_life(plan, USUAL_LIFE) / SECONDS(1));
    AUTO_BUF image = {0};
    AUTO_BUF limits = {0};
    json_quote(bytes_of(plan->image_name), &image);
    if (settings->cores > 0)
        buf_printf(&limits, "cpu: %ldm, ", (long)(settings->cores * 1000));
    if (settings->memory_mb)
        buf_printf(&limits, "memory: %zuMi, ", settings->memory_mb);
    if (settings->disk_mb)
        buf_printf(&limits, "ephemeral-storage: %zuMi", settings->disk_mb);

    AUTO_STRING *manifest =
        string_format(POD, pod->name, seconds, buf_string(&image), seconds, buf_string(&limits));
    return (submit(pod->kubectl, "apply", policy, error) ||
            fail_in(error, "cannot make the NetworkPolicy")) &&
           (submit(pod->kubectl, "create", manifest, error) ||
            fail_in(error, "cannot make the pod"));
}

static bool is_hopeless(struct bytes status)
{
    struct bytes phase = bytes_cut(&status, ' '), reason = bytes_cut(&status, ' ');
    return !bytes_is(phase, "Pending") || bytes_starts(reason, "Err") ||
           bytes_ends(reason, "Error") || bytes_is(reason, "ImagePullBackOff") ||
           bytes_is(reason, "InvalidImageName");
}

static bool await_start(const struct pod *pod, struct error *error)
{
    static const char output[] =
        "--output=jsonpath={.status.phase} {.status.containerStatuses[0].state.*.reason} "
        "{.status.containerStatuses[0].state.*.message} {.status.conditions[*].message}";
    for (millis deadline = clock_steady() + START_TIME; !foreground_pending_signal();
         clock_sleep(GLANCE)) {
        AUTO_BUF status = {0};
        if (!engine_call(pod->kubectl, STRV("get", "pod", pod->name, output), &status, error))
            return false;
        if (bytes_starts(buf_view(&status), "Running"))
            return true;
        if (is_hopeless(buf_view(&status)) || clock_steady() > deadline)
            return fail(error, "the pod does not start: %.*s",
                        BYTES_ARG(bytes_trim(buf_view(&status))));
    }
    return fail(error, "interrupted before the command began");
}

static void delete_pod(const void *owner)
{
    const struct pod *pod = owner;
    struct error error;
    if (!engine_call(pod->kubectl,
                     STRV("delete", "pod", pod->name, "--ignore-not-found", "--wait=false"), NULL,
                     &error))
        say("the pod %s may be left until its deadline: %s", pod->name, error.text);
}

static bool run(const struct plan *plan, struct registration *sandbox,
                const struct admitted *admitted, int *exit_code, struct error *error)
{
    /* An agent has the same name in each run, and its last pod may still be ending. */
    AUTO_STRING *own = remote_name(sandbox->name);
    AUTO_STRING *name = string_format("%s-%04x", own, randombytes_uniform(1 << 16));
    struct pod pod = {plan->engine, name};
    struct helper_command job = {plan, sandbox, admitted, .network = NETWORK_OUT_OF_REACH};
    struct cleanup_process cleanup_process = cleanup_process_start(delete_pod, &pod);
    bool finished =
        create(plan, &pod, error) && await_start(&pod, error) &&
        helper_command_run_remote(
            &job, STRV(pod.kubectl, "exec", "--stdin", "--container=sandbox", name, "--"),
            exit_code, error);
    delete_pod(&pod);
    cleanup_process_stop(&cleanup_process);
    return finished;
}

const struct backend kubernetes_backend = {
    "kubernetes", TAKES_PORTS | TAKES_COPY | TAKES_IMAGE | TAKES_LIMITS, prepare, .run = run};
