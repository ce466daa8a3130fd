/* An agent's turn in Anthropic's dialect: a conversation of 200 KB, and an answer of 300 events. */
#pragma once

#include "base/bytes.h"

struct bytes turn_request(void);
struct bytes turn_response(void);
