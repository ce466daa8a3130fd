/* Printing results, and asking the user questions. Other messages go through say(). */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/say.h"

void print_json(const cJSON *json);
void print_json_text(struct bytes text); /* in ASCII, so that no string acts on a terminal */

bool terminal_is_interactive(void);

/* For a long listing: ends us quietly when its reader, such as `head`, has had enough. */
void terminal_end_with_reader(void);

/* Each fails if the input ends. An answer has no blanks at its ends. */
MUST_CHECK bool ask(const char *prompt, struct buf *answer, struct error *error);
MUST_CHECK bool ask_hidden(const char *prompt, struct buf *answer, struct error *error);
MUST_CHECK bool ask_yes_no(const char *question, bool usual, bool *answer, struct error *error);
MUST_CHECK bool ask_number(const char *question, size_t most, size_t usual, size_t *answer,
                           struct error *error);

/* Between these two, keys are read one at a time, and are not shown. */
MUST_CHECK bool terminal_take_keys(struct error *error);
void terminal_restore(void);

void terminal_drop_keys(void);           /* those that were typed so far */
int terminal_await_key(millis patience); /* 0 if none came; or EOF */
