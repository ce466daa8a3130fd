/* What the helper and the bridge say over the stream link. Both come from one build, so unlike the
 * link's own messages these may change.
 *
 * The helper opens every stream, and its name says what it carries. One for a connection to a
 * transparent listener is named by that transparent listener, as 127.77.0.1:443. */
#pragma once

#define MUX_STREAM_CONTROL      "notes" /* both ways, for as long as the stream lasts */
#define MUX_STREAM_EXEC_REQUEST "order" /* what to run */
#define MUX_STREAM_INPUT        "input"
#define MUX_STREAM_OUTPUT       "output"
#define MUX_STREAM_ERRORS       "errors"
#define MUX_STREAM_FILES        "files"     /* as in folder_sync.h */
#define MUX_STREAM_PROXY        "proxy"     /* a connection to the proxy port */
#define MUX_STREAM_DIALLED      "dialled"   /* the answer to the oldest LINK_DIAL */
#define MUX_STREAM_UNDIALLED    "undialled" /* the same, if nothing listens there */

/* A message is one of these, or LINK_WANT, LINK_DIAL, LINK_QUERY or LINK_ANSWER as the link has it.
 */
enum {
    MESSAGE_SIGNAL = 's',  /* to the helper, with a byte */
    MESSAGE_WINDOW = 'w',  /* to the helper, with a struct winsize */
    MESSAGE_STOPPED = 'z', /* to the bridge: the command was suspended */
    MESSAGE_EXIT = 'x',    /* to the bridge, with a byte */
};

/* An exec request is a run of items: a kind, a length of 4 bytes, and that many, which end with a
 * NUL. */
enum {
    EXEC_ARGUMENT = 'a',
    EXEC_VARIABLE = 'v',
    EXEC_FOLDER = 'd',       /* to start in; ~ is the home folder */
    EXEC_FILE = 'f',         /* a name, a NUL, and the contents */
    EXEC_TERMINAL = 't',     /* a struct winsize */
    EXEC_ERRORS_APART = 'e', /* standard error is not that terminal */
    EXEC_SYNCED_PATH = 'p',  /* the folder to make for those that are synced */
    EXEC_SYNCED = 's',       /* the name of one of those */
    EXEC_PROBE = 'r',        /* ADDRESS:PORT, which must be out of the command's reach */
    EXEC_NEEDS_BLOCK = 'b',  /* and out of the helper's too: a namespace is not enough */
};

enum { MOST_PROBES = 8 };

/* How a session's command reaches the proxy: the argument of the helper's `session`. */
#define REACH_STREAM "stream"
#define REACH_LINK   "link"
#define REACH_NONE   "none"
#define REACH_SHARED "shared" /* it has a link already, and what it leaves running may stay */
