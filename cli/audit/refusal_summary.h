/* The end of `run`: what the sandbox was refused, each with the fix if one is still needed. */
#pragma once

#include "config/config.h"

/* `config` is the one that the sandbox started under; `notes` are as in refusal_list.h. */
void refusal_summary_say(const struct config *config, strv notes);
