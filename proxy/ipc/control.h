/* The control socket: one request from a command, one reply from the supervisor. */
#pragma once

#include "base/error.h"
#include "base/wire.h"
#include "proxy/net/descriptors.h"

/* After an upgrade a new command may meet an old daemon, so these numbers never change. */
enum control_request {
    CONTROL_STOP = 0,
    CONTROL_STATUS = 1,        /* show tokens? -> JSON */
    CONTROL_RELOAD = 2,        /* perhaps a flag: is it for an edit? -> warnings */
    CONTROL_RELOAD_TOKENS = 3, /* */
    CONTROL_OPEN_SANDBOX = 4,  /* name */
    CONTROL_CLOSE_SANDBOX = 5, /* name -> its refusals, as in refusal_list.h */
    CONTROL_TOKENIZE = 6,      /* as in tokenize.h */
    CONTROL_AWAIT_LINK = 7,    /* name */
    CONTROL_TAKE_DENIED = 8,   /* name -> the same, since it was last asked */
    CONTROL_RELOAD_CA = 9,

    /* A daemon has these if its status has a `protocol` of 2 or more. */
    CONTROL_HAND_OVER = 10, /* how many sockets to skip -> as in handover.h */
    CONTROL_MINT = 11,      /* as in minting.h */
    CONTROL_REVOKE = 12,    /* name */

    /* And this one from 3 on. It first writes what is pending. With no name, that includes what all
     * workers still hold. */
    CONTROL_SPENT = 13, /* a holder's name, when it was created -> what it has spent */

    /* And these from 4 on. Requests wait for an answer only while somebody keeps watching. */
    CONTROL_WATCH = 14,         /* -> the open questions, as JSON */
    CONTROL_TAKE_QUESTION = 15, /* its id, whether it is hidden from watchers now -> that one */
    CONTROL_ANSWER = 16,        /* its id, an answer */
};

/* The caller puts one of the lasting three into force before it answers. */
enum answer { ANSWER_NO, ANSWER_ONCE, ANSWER_SANDBOX, ANSWER_PROJECT, ANSWER_ALWAYS, ANSWER_COUNT };

static inline const char *answer_name(enum answer answer)
{
    static const char *const names[ANSWER_COUNT] = {"no", "once", "sandbox", "project", "always"};
    return names[answer];
}

enum {
    PROTOCOL_WITH_HANDOVER = 2,
    PROTOCOL_WITH_MINTING = 2,
    PROTOCOL_WITH_BUDGETS = 3,
    PROTOCOL_WITH_QUESTIONS = 4,
    CONTROL_PROTOCOL = 4
};

enum control_reply { CONTROL_DONE = 0, CONTROL_FAILED = 1, CONTROL_MISUSED = 2 };

#define TAKEN_PORT_ADVICE                                                                          \
    "Free it, or choose another with `hermes-egress setup --listen 127.0.0.1:PORT`"

#define LARGEST_CONTROL_MESSAGE (64 * MIB)

/* For commands. Empties `request`; it and `reply` may be NULL. If no daemon runs, the error's
 * number is ESRCH. A request that meets a restart goes on to the new daemon, and one that meets a
 * stop waits until the daemon has gone; so each must be harmless to repeat. */
MUST_CHECK bool control_call(enum control_request type, struct buf *request, struct buf *reply,
                             struct error *error);
MUST_CHECK bool control_call_for_sockets(enum control_request type, struct buf *request,
                                         struct buf *reply, struct descriptors *sockets,
                                         struct error *error);
