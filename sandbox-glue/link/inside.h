/* The paths of our files inside a sandbox, and the exit codes of `run`. The helper and the
 * launchers share them. */
#pragma once

#define INSIDE_FOLDER "/.hermes-egress" /* the sandbox's link folder, read-only */

#define HELPER_NAME         "helper"
#define BUNDLE_NAME         "bundle.pem"
#define CERTIFICATE_NAME    "ca.crt"
#define JAVA_STORE_NAME     "truststore.jks"
#define BROWSER_POLICY_NAME "chromium.json"
#define GIT_CONFIG_NAME     "gitconfig"
#define RESOLVER_NAME       "resolv.conf"

/* The launcher offers the host's settings in these variables, and the helper takes them away. */
#define OFFERED_TERMINAL "HERMES_EGRESS_TERM"
#define OFFERED_LANGUAGE "HERMES_EGRESS_LANG"
#define OFFERED_ZONE     "HERMES_EGRESS_TZ"
#define OFFERED_ZONE_RULE                                                                          \
    "HERMES_EGRESS_TZ_RULE" /* the same in POSIX's form, which needs no file */

#define INSIDE_HELPER INSIDE_FOLDER "/" HELPER_NAME

/* Where Debian, Alpine and their kin keep the system's roots, and where the others do. */
#define DEBIAN_STORE  "/etc/ssl/certs/ca-certificates.crt"
#define RED_HAT_STORE "/etc/pki/tls/certs/ca-bundle.crt"
#define SUSE_STORE    "/etc/ssl/ca-bundle.pem"

/* As with `timeout` and `docker run`. */
enum {
    EXIT_TIMED_OUT = 124,
    EXIT_LAUNCH_FAILED = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};
