#include "proxy/confine/confinement.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The leak checker and the coverage counters need files and ptrace when the process ends. */
#if defined(__SANITIZE_ADDRESS__) || defined(COUNTS_COVERAGE)
#define IS_INSTRUMENTED true
#else
#define IS_INSTRUMENTED false
#endif

#define NEEDS(what) (IS_INSTRUMENTED ? "this build is instrumented, and so not confined" : (what))

const struct confinement_part_name confinement_parts[] = {
    {CONFINED_PRIVILEGES, "no_new_privileges", "it needs Linux 3.5"},
    {CONFINED_CALLS, "seccomp", NEEDS("it needs a kernel with CONFIG_SECCOMP_FILTER")},
    {CONFINED_FILES, "landlock", NEEDS("it needs Linux 5.13, with landlock among its `lsm=`")},
};

enum { WORKER = 1 << CONFINED_WORKER, BRIDGE = 1 << CONFINED_BRIDGE, BOTH = WORKER | BRIDGE };

/* A call is allowed if each tested argument, under a mask, has a value. A mask of 0 asks nothing.
 */
struct permit {
    const char *call;
    unsigned roles;
    struct {
        unsigned argument;
        uint64_t mask, value;
    } tests[3];
};

// clang-format off
#define IS(argument, value)    {argument, UINT32_MAX, value}
#define LACKS(argument, flags) {argument, flags, 0}
#define IS_STREAM(argument)    {argument, 0xf, SOCK_STREAM}

/* By name, since no architecture has them all. */
static const char *const common_calls[] = {
    "read", "write", "writev", "close", "poll", "ppoll", "ppoll_time64",
    "recv", "recvfrom", "recvmsg", "shutdown", "getsockopt",
    "brk", "munmap", "mremap", "madvise", "mlock", "munlock",
    "clock_gettime", "clock_gettime64", "gettimeofday", "time", "getrandom", "getpid",
    "futex", "futex_time64", "rt_sigreturn", "sigreturn", "rt_sigprocmask", "restart_syscall",
    "exit", "exit_group", NULL,
};

/* Not sendmsg: a worker could give its channel to the sandbox, or give the supervisor a socket that
 * blocks whoever closes it. */
static const char *const worker_calls[] = {
    "accept4", "getsockname", "getpeername",
    "epoll_ctl", "epoll_wait", "epoll_pwait", "epoll_pwait2", NULL,
};
// clang-format on

static const struct permit permits[] = {
    {"mmap", BOTH, {LACKS(2, PROT_EXEC)}},
    {"mmap2", BOTH, {LACKS(2, PROT_EXEC)}},
    {"mprotect", BOTH, {LACKS(2, PROT_EXEC)}},
    {"fcntl", BOTH, {IS(1, F_GETFL)}},
    {"fcntl", BOTH, {IS(1, F_SETFL), LACKS(2, O_ASYNC)}},
    {"fcntl64", BOTH, {IS(1, F_GETFL)}},
    {"fcntl64", BOTH, {IS(1, F_SETFL), LACKS(2, O_ASYNC)}},

    /* MSG_FASTOPEN would connect. A worker answers DNS to an address, whose size is too large for a
     * Unix socket's: with one that its sandbox had made, it could otherwise reach any path. */
    {"send", BOTH, {LACKS(3, MSG_FASTOPEN)}},
    {"sendto", BOTH, {LACKS(3, MSG_FASTOPEN), IS(5, 0)}},
    {"sendto", WORKER, {LACKS(3, MSG_FASTOPEN), IS(5, sizeof(struct sockaddr_storage))}},

    /* Others, such as a source route, would send a connection's packets elsewhere. */
    {"setsockopt", BOTH, {IS(1, IPPROTO_TCP), IS(2, TCP_NODELAY)}},
    {"setsockopt", BOTH, {IS(1, SOL_SOCKET), IS(2, SO_LINGER)}},
    {"setsockopt", BRIDGE, {IS(1, SOL_SOCKET)}},

    {"socketpair", BOTH, {IS(0, AF_UNIX), IS_STREAM(1)}},
    {"ioctl", BRIDGE, {IS(1, TIOCGWINSZ)}},
    {"dup", BRIDGE, {{0}}},
    {"sendmsg", BRIDGE, {{0}}},
};

static bool allow(scmp_filter_ctx filter, const struct permit *permit)
{
    struct scmp_arg_cmp tests[COUNT(permit->tests)];
    unsigned count = 0;
    for (; count < COUNT(tests) && permit->tests[count].mask; count++)
        tests[count] = (struct scmp_arg_cmp){permit->tests[count].argument, SCMP_CMP_MASKED_EQ,
                                             permit->tests[count].mask, permit->tests[count].value};
    int call = seccomp_syscall_resolve_name(permit->call);
    return call == __NR_SCMP_ERROR ||
           seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, count, tests) == 0;
}

static bool allow_all(scmp_filter_ctx filter, strv calls)
{
    while (*calls && allow(filter, &(struct permit){.call = *calls}))
        calls++;
    return !*calls;
}

/* A refused call fails rather than kills: libraries probe for files that they can do without. */
static bool restrict_calls(enum confined_role role)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    bool is_built = filter && allow_all(filter, common_calls) &&
                    (role != CONFINED_WORKER || allow_all(filter, worker_calls));
    for (size_t i = 0; is_built && i < COUNT(permits); i++)
        is_built = !(permits[i].roles & 1U << role) || allow(filter, &permits[i]);

    bool is_loaded = is_built && seccomp_load(filter) == 0;
    seccomp_release(filter);
    return is_loaded;
}

/* Landlock's structure is declared here, as the system's headers may be older than its kernel. */
struct landlock_rules {
    uint64_t files, network, scopes;
};

enum { LANDLOCK_TCP_BIND = 1, LANDLOCK_TCP_CONNECT = 2, LANDLOCK_SOCKETS_AND_SIGNALS = 3 };

static int make_rules(struct landlock_rules rules)
{
    return (int)syscall(SYS_landlock_create_ruleset, &rules, sizeof rules, 0);
}

static bool is_known(struct landlock_rules rules)
{
    AUTO_FD trial = make_rules(rules);
    return trial >= 0;
}

/* No rule is added, so every kind of access that this kernel can judge is denied. */
static bool restrict_files(void)
{
    struct landlock_rules rules = {0};
    uint64_t network = LANDLOCK_TCP_BIND | LANDLOCK_TCP_CONNECT;
    while (rules.files < UINT32_MAX &&
           is_known((struct landlock_rules){.files = rules.files << 1 | 1}))
        rules.files = rules.files << 1 | 1;
    if (is_known((struct landlock_rules){.network = network}))
        rules.network = network;
    if (is_known((struct landlock_rules){.scopes = LANDLOCK_SOCKETS_AND_SIGNALS}))
        rules.scopes = LANDLOCK_SOCKETS_AND_SIGNALS;

    AUTO_FD set = make_rules(rules);
    return set >= 0 && syscall(SYS_landlock_restrict_self, set, 0) == 0;
}

/* With root's capabilities, setsockopt alone would rewrite the firewall. */
static bool drop_privileges(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    bool gains_none = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
    return syscall(SYS_capset, &header, none) == 0 && gains_none;
}

unsigned confinement_enter(enum confined_role role)
{
    tzset(); /* while its file can be read */
    unsigned parts = drop_privileges() ? CONFINED_PRIVILEGES : 0;
    if (!IS_INSTRUMENTED && restrict_files())
        parts |= CONFINED_FILES;
    if (!IS_INSTRUMENTED && restrict_calls(role))
        parts |= CONFINED_CALLS;
    return parts;
}
