#include "sandbox-glue/link/bootstrap.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "sandbox-glue/link/foreground.h"
#include "sandbox-glue/link/helper_path.h"
#include "sandbox-glue/link/protocol.h"

#define MARK "hermes-egress says "

enum { MOST_CHATTER = 64 * KIB, GLANCE_MS = 50 };

/* It comes on standard input, so no login shell gets to quote it wrongly. It is one compound
 * command, and nothing more is sent until it says so, so that the shell cannot read too far. A copy
 * that fails is the last, since what is left of it would be read as the start of the next. */
static const char script[] =
    "t=; trap 'rm -f \"$t\"; exit 1' HUP INT PIPE TERM\n"
    "for d in \"${XDG_CACHE_HOME:-$HOME/.cache}/hermes-egress\" "
    "\"${TMPDIR:-/tmp}/hermes-egress-$(id -u)\"; do\n"
    "  mkdir -p -m 700 \"$d\" 2>/dev/null && [ -O \"$d\" ] && [ ! -h \"$d\" ] || continue\n"
    "  t=$d/$h.$$\n"
    "  if [ ! -x \"$d/$h\" ] && (: >\"$t\") 2>/dev/null; then\n"
    "    if chmod 700 \"$t\" && [ -x \"$t\" ]; then\n"
    "      echo \"$m\"send && head -c $n >\"$t\" && [ $(wc -c <\"$t\") -eq $n ] &&\n"
    "        mv -f \"$t\" \"$d/$h\" || { rm -f \"$t\"; break; }\n"
    "    fi\n"
    "    rm -f \"$t\"\n"
    "  fi\n"
    "  [ -x \"$d/$h\" ] && echo \"$m\"start && exec \"$d/$h\" session " REACH_STREAM "\n"
    "done\n"
    "echo \"$m\"nowhere; exit 1\n";

struct dialogue {
    const struct transport *transport;
    int terminal; /* while it is lent */
    size_t chatter;
};

static void give_terminal(int terminal, pid_t group)
{
    void (*before)(int) = signal(SIGTTOU, SIG_IGN);
    tcsetpgrp(terminal, group);
    signal(SIGTTOU, before);
}

/* ssh and sudo ask for passwords, and are stopped for trying that from the background. */
static void lend_terminal_if_wanted(struct dialogue *dialogue)
{
    pid_t pid = dialogue->transport->pid;
    siginfo_t info = {0};
    if (dialogue->terminal >= 0 || waitid(P_PID, (id_t)pid, &info, WSTOPPED | WNOHANG | WNOWAIT) ||
        !info.si_pid)
        return;
    AUTO_FD terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (terminal < 0 || tcgetpgrp(terminal) != getpgrp())
        return;
    give_terminal(terminal, pid);
    dialogue->terminal = take_fd(&terminal);
    kill(-pid, SIGCONT);
}

static bool await(struct dialogue *dialogue, short events, struct error *error)
{
    while (poll(&(struct pollfd){dialogue->transport->stream, events, 0}, 1, GLANCE_MS) <= 0) {
        if (foreground_pending_signal()) {
            kill(-dialogue->transport->pid, SIGTERM);
            return fail(error, "interrupted before the command began");
        }
        lend_terminal_if_wanted(dialogue);
    }
    return true;
}

static bool fail_ended(const struct dialogue *dialogue, struct error *error)
{
    return fail(error,
                "%s ended before the command began. It has to run `sh` on the far side, and pass "
                "standard input and output on as they are, without a terminal",
                dialogue->transport->name);
}

static bool tell(struct dialogue *dialogue, struct bytes data, struct error *error)
{
    while (data.len) {
        if (!await(dialogue, POLLOUT, error))
            return false;
        ssize_t count = send(dialogue->transport->stream, data.ptr, data.len, MSG_DONTWAIT);
        if (count < 0 && errno != EAGAIN)
            return fail_ended(dialogue, error);
        bytes_take(&data, count < 0 ? 0 : (size_t)count);
    }
    return true;
}

/* Byte by byte, since what follows is the bridge's. A login may print lines of its own first. */
static bool hear(struct dialogue *dialogue, struct buf *line, struct error *error)
{
    buf_clear(line);
    for (char byte; dialogue->chatter++ < MOST_CHATTER;) {
        if (!await(dialogue, POLLIN, error))
            return false;
        if (read(dialogue->transport->stream, &byte, 1) != 1)
            return fail_ended(dialogue, error);
        if (byte != '\n')
            buf_add_byte(line, byte);
        else if (!bytes_starts(buf_view(line), MARK))
            buf_clear(line);
        else
            return !bytes_ends(buf_view(line), "\r") ||
                   fail(error,
                        "%s gives the far side a terminal, which garbles the stream; leave "
                        "out its -t",
                        dialogue->transport->name);
    }
    return fail(error, "%s prints without end, and runs no shell", dialogue->transport->name);
}

static bool read_helper(struct dialogue *dialogue, struct buf *helper, struct error *error)
{
    AUTO_BUF line = {0};
    if (!tell(dialogue, BYTES("echo; m='" MARK "'; echo \"$m\"$(uname -sm)\n"), error) ||
        !hear(dialogue, &line, error))
        return false;
    struct bytes named = bytes_from(buf_view(&line), strlen(MARK));
    bytes_skip(&named, "Linux ");
    const char *machine = helper_machine(named, error);
    AUTO_STRING *path = machine ? helper_find(machine, error) : NULL;
    return path && file_read(path, 32 * MIB, helper, error);
}

static void write_script(struct bytes helper, struct buf *out)
{
    unsigned char digest[crypto_generichash_BYTES_MIN];
    crypto_generichash(digest, sizeof digest, (const unsigned char *)helper.ptr, helper.len, NULL,
                       0);
    buf_printf(out, "{ n=%zu h=helper-", helper.len);
    hex_encode(bytes_at(digest, sizeof digest), out);
    buf_printf(out, "\n%s}\n", script);
}

static bool converse(struct dialogue *dialogue, struct bytes helper, struct error *error)
{
    AUTO_BUF text = {0};
    write_script(helper, &text);
    if (!tell(dialogue, buf_view(&text), error))
        return false;

    while (hear(dialogue, &text, error)) {
        struct bytes said = bytes_from(buf_view(&text), strlen(MARK));
        if (bytes_is(said, "start"))
            return true;
        if (bytes_is(said, "nowhere"))
            return fail(error, "the far side has no folder that our helper can be copied to and "
                               "run from. It tried ~/.cache and $TMPDIR, with mkdir, chmod, head, "
                               "wc and mv");
        if (bytes_is(said, "send") && !tell(dialogue, helper, error))
            return foreground_pending_signal()
                       ? false
                       : fail(error, "our helper cannot be copied to the far side; it needs `head` "
                                     "and room in ~/.cache");
    }
    return false;
}

bool bootstrap(const struct transport *transport, struct error *error)
{
    struct dialogue dialogue = {transport, .terminal = -1};
    AUTO_BUF helper = {0};
    bool is_up =
        read_helper(&dialogue, &helper, error) && converse(&dialogue, buf_view(&helper), error);
    if (dialogue.terminal >= 0)
        give_terminal(dialogue.terminal, getpgrp());
    release_fd(&dialogue.terminal);
    return is_up;
}

bool bootstrap_await(const struct transport *transport, struct error *error)
{
    struct dialogue dialogue = {transport, .terminal = -1};
    AUTO_BUF line = {0};
    if (!hear(&dialogue, &line, error))
        return false;
    const char *said = buf_string(&line) + strlen(MARK);
    return string_is(said, "start") || fail(error, "%s", said);
}
