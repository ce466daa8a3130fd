/* The requests that wait in the daemon for the user's answer. */
#pragma once

#include "base/host.h"
#include "base/json.h"
#include "proxy/ipc/control.h"

/* Requests wait only while this is called at least so often. */
enum { QUESTIONS_INTERVAL = 200 };

/* An array of objects with `id`, `sandbox`, `method`, `host`, `port` and `path`, all in visible
 * ASCII. It is empty while no daemon runs. */
cJSON *questions_fetch(struct error *error);

/* A holder of tokens that is no sandbox has no answer of its own, and not each has a project. */
bool question_takes(const cJSON *question, enum answer answer);

/* Puts the answer in force, and appends a sentence that says what it did. */
MUST_CHECK bool question_answer(const char *id, enum answer answer, struct buf *outcome,
                                struct error *error);

struct host question_host(const cJSON *question);
