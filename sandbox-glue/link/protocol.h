/* What the helper and the bridge say over the stream link. Both come from one build, so unlike the
 * link's own messages these may change.
 *
 * The helper opens every duct, and its name says what it carries. One for a connection to a door is
 * named by that door, as 127.77.0.1:443. */
#pragma once

#define DUCT_NOTES     "notes" /* both ways, for as long as the stream lasts */
#define DUCT_ORDER     "order" /* what to run */
#define DUCT_INPUT     "input"
#define DUCT_OUTPUT    "output"
#define DUCT_ERRORS    "errors"
#define DUCT_PROXY     "proxy"     /* a connection to the proxy port */
#define DUCT_DIALLED   "dialled"   /* the answer to the oldest LINK_DIAL */
#define DUCT_UNDIALLED "undialled" /* the same, if nothing listens there */

/* A note is one of these, or LINK_WANT, LINK_DIAL, LINK_QUERY or LINK_ANSWER as the link has it. */
enum {
    NOTE_SIGNAL = 's', /* to the helper, with a byte */
    NOTE_WINDOW = 'w', /* to the helper, with a struct winsize */
    NOTE_EXIT = 'x',   /* to the bridge, with a byte */
};

/* The order is a run of items: a kind, a length of 4 bytes, and that many, which end with a NUL. */
enum {
    ORDER_ARGUMENT = 'a',
    ORDER_VARIABLE = 'v',
    ORDER_FOLDER = 'd',       /* to start in; ~ is the home folder */
    ORDER_FILE = 'f',         /* a name, a NUL, and the contents */
    ORDER_TERMINAL = 't',     /* a struct winsize */
    ORDER_ERRORS_APART = 'e', /* standard error is not that terminal */
};

/* How a session's command reaches the proxy: the argument of the helper's `session`. */
#define REACH_STREAM "stream"
#define REACH_LINK   "link"
#define REACH_NONE   "none"
